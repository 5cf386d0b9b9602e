import numpy as np

# Cuts any config to a few steps.
TINY = {
    'train_cfg.max_epochs': 1,
    'train_dataloader.batch_size': 2,
    'train_dataloader.num_workers': 0,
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
TINY_SPMF = {
    **TINY,
    'stages.joint.train_cfg.max_epochs': 2,
    'model.detector.test_cfg.max_crops': 2,
    'model.detector.test_cfg.corners': 6,
    'model.detector.test_cfg.mirror': False,
    'model.detector.test_cfg.votes': 1,
    'model.detector.test_cfg.pairing.aspects': (0, 99),
    'model.detector.test_cfg.pairing.max_distance': 99,
    'model.detector.test_cfg.pairing.distance_cost': 0,
    'inference.score_thr': 0.0,
}


def train(config, folder, options, resume=False):
    """Run a packaged config, and return the weights that it ends with."""
    from darkped_core.engine.config import read_config, unfold
    from darkped_core.engine.stages import run_stages
    from darkped_core.model_file import ModelFile

    run_stages(unfold(read_config(config), options), folder, resume)
    return ModelFile.read(folder).state_dict


def assert_same(a, b):
    import torch

    torch.testing.assert_close(a, b, atol=0, rtol=0)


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


def image_sample(people=(), regions=(), **metainfo):
    """Return a data sample with these boxes."""
    import torch
    from mmengine.structures import InstanceData

    import darkped_core.compat  # noqa: F401

    # isort: split
    from mmdet.structures import DetDataSample

    sample = DetDataSample(metainfo=metainfo)
    for field, rows in (('gt_instances', people), ('ignored_instances', regions)):
        boxes = torch.tensor(rows, dtype=torch.float32).reshape(-1, 4)
        setattr(sample, field, InstanceData(bboxes=boxes, labels=torch.zeros(len(boxes)).long()))
    return sample


def build(config):
    """Build a camera module."""
    from mmengine.config import ConfigDict
    from mmengine.registry import MODELS, init_default_scope

    import spmf.plugin  # noqa: F401

    init_default_scope('mmdet')
    return MODELS.build(ConfigDict(config))


def last_stage(config, **options):
    from darkped_core.engine.config import read_config, unfold

    return list(unfold(read_config(config), options).values())[-1]
