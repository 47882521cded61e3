# Any config on two processes: on two GPUs if there are two, or else on the CPU.
trainer:
  accelerator: ${accelerator_for:2}
  strategy: ddp
  devices: 2
