"""Every patch to a third-party package. Import this before mmdet or mmdet3d."""

from . import checkpoints, config_paths, mmcv_extension

mmcv_extension.install()
config_paths.install()
checkpoints.install()
