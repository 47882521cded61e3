"""`make gpu-check`: train, kill, resume, test and explain, on the devices of this machine."""
