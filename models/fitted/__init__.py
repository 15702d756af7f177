"""What a fit leaves behind: codings, the committee, its intervals and the model file."""
