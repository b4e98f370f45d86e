"""Other makers' GPUs and other systems, without the hardware. `make check-drivers` and its kin are built on this."""
