import numpy as np

# Cuts any PointPillars config to a few steps of a few channels.
TINY = {
    'train_cfg.max_epochs': 1,
    'train_dataloader.batch_size': 2,
    'train_dataloader.num_workers': 0,
    'train_dataloader.persistent_workers': False,
    'train_dataloader.sampler.epoch_size': 4,
}
# Lets an untrained detector make pseudo labels of both kinds.
EAGER = {
    'model.test_cfg.score_thr': 0.0,
    'model.test_cfg.nms_pre': 30,
    'stages.self_train.train_cfg.labeller.positive': 0.0,
    'stages.self_train.train_cfg.labeller.negative': 0.0,
    'stages.self_train.train_cfg.labeller.budget': (1, 1),
}
TINY_ADAPT = {**TINY, 'train_cfg.watchdog.scans': 4, 'domains.sensor.library_size': 30}


def flags(options):
    return ['--cfg-options', *(f'{key}={value}'.replace(' ', '') for key, value in options.items())]


def random_boxes(rng, count, spread=2.0):
    centres, sizes = rng.uniform(-spread, spread, (count, 3)), rng.uniform(0.2, 2, (count, 3))
    return np.column_stack([centres, sizes, rng.uniform(-7, 7, count)])


def person(x, y, z=-0.88, yaw=0.0):
    return [x, y, z, 0.6, 0.6, 1.7, yaw]


def write_set(root, scans, labels=None):
    """Write a data set in the custom layout from {name: points} and {name: text}."""
    for folder in ('points', 'labels') if labels is not None else ('points',):
        (root / folder).mkdir(parents=True)
    for name, points in scans.items():
        np.save(root / 'points' / f'{name}.npy', np.asarray(points, np.float32))
    for name, text in (labels or {}).items():
        (root / 'labels' / f'{name}.txt').write_text(text)
    return root
