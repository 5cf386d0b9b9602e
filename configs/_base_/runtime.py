"""Logging, checkpoints and seeds."""

default_hooks = dict(
    logger=dict(type='LoggerHook', interval=20),
    # Two, because mmengine deletes the oldest before it writes the next.
    checkpoint=dict(type='CheckpointHook', interval=1, max_keep_ckpts=2),
    finite_loss=dict(type='FiniteLossHook'),
    step_seed=dict(type='StepSeedHook'),
    picture=dict(type='PictureHook'),
    progress=dict(type='ProgressHook'),
)
env_cfg = dict(cudnn_benchmark=True, dist_cfg=dict(backend='nccl'))
randomness = dict(seed=0)
