"""Adam with decoupled weight decay on one cycle, with the settings of ST3D."""

optim_wrapper = dict(
    type='OptimWrapper',
    optimizer=dict(type='AdamW', lr=0.003, betas=(0.95, 0.99), weight_decay=0.01, foreach=True),
    clip_grad=dict(max_norm=10),
)
param_scheduler = dict(
    type='AdamOneCycle', eta_max=0.003, pct_start=0.4, div_factor=10, by_epoch=False
)
