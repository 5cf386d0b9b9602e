"""Run by the classic stack, without darkped: writes a stock three-class checkpoint and its boxes.

usage: python classic_checkpoint.py CONFIG SCAN.npy OUT
"""

import sys
from pathlib import Path

import mmdet3d
import numpy as np
import torch
from mmdet3d.structures import Box3DMode, Det3DDataSample, LiDARInstance3DBoxes
from mmengine import Config
from mmengine.runner import Runner

name, scan, out = sys.argv[1:]
config = Config.fromfile(Path(mmdet3d.__file__).parent / '.mim/configs/_base_/models' / name)
config.model.test_cfg.update(nms_pre=-1, max_num=10_000)  # its caps would cut the comparison short
runner = Runner(config.model, out, default_scope='mmdet3d', randomness=dict(seed=0), cfg=config)
model, points = runner.model, torch.from_numpy(np.load(scan))
sample = Det3DDataSample(
    metainfo=dict(box_type_3d=LiDARInstance3DBoxes, box_mode_3d=Box3DMode.LIDAR)
)


def batch():
    """A new one each time, since the pillar encoder changes its input."""
    return model.data_preprocessor(dict(inputs=dict(points=[points]), data_samples=[sample]))


with torch.no_grad():
    # Untrained weights, with this scan's statistics and a bias that lets some anchors pass.
    for module in model.modules():
        module.momentum = 1.0
    model.bbox_head.conv_cls.bias.zero_()
    model.train()(**batch(), mode='tensor')
    logits = model.eval()(**batch(), mode='tensor')[0][0]
    model.bbox_head.conv_cls.bias -= 2.1972 + logits.flatten().topk(600).values[-1]
    model.bbox_head.conv_reg.weight *= 0.05
    found = model(**batch(), mode='predict')[0].pred_instances_3d

runner.message_hub.update_scalar('train/loss', 1.0)
torch.save(
    dict(
        meta=dict(cfg=config.pretty_text),
        state_dict=model.state_dict(),
        message_hub=runner.message_hub.state_dict(),
    ),
    f'{out}/stock.pth',
)
people = found[found.labels_3d == 0]
boxes = torch.cat([people.bboxes_3d.gravity_center, people.bboxes_3d.tensor[:, 3:]], 1)
np.savez(f'{out}/stock.npz', boxes=boxes, scores=people.scores_3d)
