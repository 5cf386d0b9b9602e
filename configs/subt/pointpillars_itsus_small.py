"""The paper's method for two CPU cores, on the network of ``pointpillars_source_small.py``."""

_base_ = ['pointpillars_itsus.py', '../_base_/small_pointpillars.py']

model = _base_.small.model
train_dataloader = _base_.small.train_dataloader
train_cfg = _base_.small.train_cfg
# So weak a source needs guards on its labels. The budget is KITTI's 0.6 pedestrians a scan.
stages = dict(
    self_train=dict(
        train_cfg=dict(max_epochs=8, labeller=dict(budget=(0.6, 0.6), fixture_share=0.5)),
        param_scheduler=dict(eta_max=0.001),
    )
)
