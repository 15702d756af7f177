# The first process of a make-believe machine: boot.sh NAME HOME_FOLDER VENV CHECKOUT
# It runs in new namespaces, so none of these mounts is seen outside, and all ends when it does.
set -eu
name=$1 home=$2 venv=$3 checkout=$4

hostname "$name"
ip link set lo up
mount -t tmpfs none /run
mkdir /run/home /run/sshd /run/venv /run/checkout
mount --bind "$home" /run/home
mount --bind "$venv" /run/venv
mount --bind "$checkout" /run/checkout
for private in "$checkout" /tmp /dev/shm; do mount -t tmpfs none "$private"; done

# Only the laptop has the source. The others have its libraries, in place of a package index.
mkdir -p "$checkout"
if [ "$name" = laptop ]; then mount --bind /run/checkout "$checkout"; fi
mkdir -p "$venv"
mount --bind /run/venv "$venv"
umount /run/checkout

sed 's|^root:.*|root:x:0:0::/run/home:/bin/bash|' /etc/passwd > /run/passwd
mount --bind /run/passwd /etc/passwd
mount --bind /run/home/hosts /etc/hosts

echo ready
read -r _  # until the test closes the pipe, or dies
