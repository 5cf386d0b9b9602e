"""Registers the LiDAR half: ``custom_imports = dict(imports=['subtda.plugin'])``."""

import darkped_core.engine  # noqa: F401

from .datasets.edgar import EdgarDataset
from .evaluation.metric import PedestrianMetric
from .models.anchor_head import PedestrianAnchorHead
from .models.batch import ScanPreprocessor
from .models.losses import ConfidenceWeightedLoss
from .models.pillars import BatchedPillarScatter, PackedPillarEncoder, PillarDetector
from .models.voting import VotingDetector
from .self_training.consensus import ConsensusLabeller
from .self_training.labeller import ThresholdLabeller
from .self_training.loop import SelfTrainingLoop
from .self_training.watchdog import Watchdog
from .transforms.instances import InstanceSample, InstanceTransferTransform
from .transforms.rerender import RerenderTransform
from .transforms.scene import PackScan

__all__ = [
    'BatchedPillarScatter',
    'ConfidenceWeightedLoss',
    'ConsensusLabeller',
    'EdgarDataset',
    'InstanceSample',
    'InstanceTransferTransform',
    'PackScan',
    'PackedPillarEncoder',
    'PedestrianAnchorHead',
    'PedestrianMetric',
    'PillarDetector',
    'RerenderTransform',
    'ScanPreprocessor',
    'SelfTrainingLoop',
    'ThresholdLabeller',
    'VotingDetector',
    'Watchdog',
]
