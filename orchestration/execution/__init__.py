"""Where jobs are trained: in this process, or as Ray Tune trials."""
