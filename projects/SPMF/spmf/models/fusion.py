"""Feature fusion and sharing between the relighter and the detector: Equations 1 to 3, 9 to 13."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from mmengine.dist import all_gather_object, get_rank
from mmengine.hooks import Hook
from mmengine.registry import HOOKS, MODELS
from mmengine.runner import Runner
from torch import Tensor, nn
from torch.nn import functional as F

from darkped_core.engine.runner import bare_model
from darkped_core.errors import DarkpedError

READINGS = ('previous batch', 'second pass')


class FusionSite(nn.Module):
    """One pair of features that are averaged, and the gates that the average puts on both.

    The average F has the relighter's channels at the detector's resolution. One 1 × 1 convolution
    takes the detector's feature there and, transposed, takes F back. F is detached, so the way
    back is what trains it.

    Args:
        relighter: The path of a module in the relighter, whose output is a.
        detector: Likewise in the detector, for b.
        channels: Of a and of b.
        neutral: Double the gates, and start with a convolution near zero, so that a pretrained
            detector's features pass unchanged at first. The paper's gates about halve them.

    Attributes:
        fused: F of the previous batch or pass, or None before the first.
    """

    fused: Tensor | None
    mean_gate: Tensor
    updates: Tensor

    def __init__(
        self, relighter: str, detector: str, channels: Sequence[int], neutral: bool = False
    ) -> None:
        super().__init__()
        self.paths, self.channels = (relighter, detector), list(channels)
        weight = nn.init.orthogonal_(torch.empty(*channels), 0.01 if neutral else 1)
        self.weight, self.gain = nn.Parameter(weight[..., None, None]), 1 + neutral
        # Its shape is the batch's, so FeatureFusionHook saves it and the state dict does not.
        self.register_buffer('fused', None, persistent=False)
        self.register_buffer('mean_gate', torch.ones(sum(channels)))
        self.register_buffer('updates', torch.zeros(()))
        self.seen: list[Any] = [None, None]

    @torch.no_grad()
    def fuse(self) -> None:
        """Equations 1 and 9: average the features that were last seen."""
        a, b = self.seen
        projected = F.conv2d(b, self.weight.to(b.dtype))
        self.fused = (F.adaptive_avg_pool2d(a, b.shape[2:]).float() + projected.float()) / 2
        self.seen = [None, None]

    def gate(self, side: int, fused: Tensor) -> Tensor:
        """Return sigmoid(F) in one side's channels."""
        logits = F.conv2d(fused, self.weight.transpose(0, 1)) if side else fused
        return self.gain * logits.sigmoid()

    @torch.no_grad()
    def track(self, momentum: float) -> None:
        """Add the present gates to their running mean for each channel."""
        assert self.fused is not None
        means = [self.gate(side, self.fused).float().mean((0, 2, 3)) for side in (0, 1)]
        self.updates += 1
        self.mean_gate.lerp_(torch.cat(means), (1 / self.updates).clamp(min=momentum))

    def share(self, side: int, feature: Tensor, by_mean: bool) -> Tensor:
        """Equations 2, 3 and 10 to 13: return a feature times its gate."""
        if by_mean:
            gate = self.mean_gate.split(self.channels)[side]
            return feature * gate.to(feature.dtype)[:, None, None]
        self.seen[side] = feature.detach()
        if self.fused is None:
            return feature + 0 * self.weight.sum().to(feature.dtype)  # DDP wants every gradient
        # The previous batch may have been shorter, or of another size.
        fused = self.fused[torch.arange(len(feature)) % len(self.fused)]
        gate = self.gate(side, fused.contiguous(memory_format=torch.channels_last))
        return feature * F.interpolate(gate.to(feature.dtype), feature.shape[2:])


@MODELS.register_module()
class FeatureFusion(nn.Module):
    """The fusion module. It gates the outputs of modules that the config names.

    Args:
        sites: The arguments of each ``FusionSite``, by name.
        reading: What the paper's "previous iteration" means. With ``'previous batch'``, training
            needs ``FeatureFusionHook``, and prediction gates each channel by its running mean.
            With ``'second pass'``, an ungated pass over the same images comes first, always.
        momentum: Of that running mean.
    """

    def __init__(
        self, sites: dict[str, dict[str, Any]], reading: str = READINGS[0], momentum: float = 0.02
    ) -> None:
        super().__init__()
        if reading not in READINGS:
            raise DarkpedError(f'The reading of fusion is one of {READINGS}, not {reading!r}.')
        self.sites: Any = nn.ModuleDict({name: FusionSite(**site) for name, site in sites.items()})
        self.second_pass, self.momentum = reading == READINGS[1], momentum

    def attach(self, relighter: nn.Module, detector: nn.Module) -> None:
        """Put the gates on the two networks."""
        for site in self.sites.values():
            for side, (network, path) in enumerate(
                zip((relighter, detector), site.paths, strict=True)
            ):
                try:
                    module = network.get_submodule(path)
                except AttributeError as error:
                    raise DarkpedError(f'Fusion cannot tap {path}: {error}.') from error
                module.register_forward_hook(partial(self._share, site, side))

    def _share(self, site: FusionSite, side: int, module: nn.Module, _: Any, out: Tensor) -> Tensor:
        if self.training and not self.second_pass and site.seen[side] is not None:
            raise DarkpedError(
                "This fusion needs custom_hooks=[dict(type='FeatureFusionHook')] in the config."
            )
        return site.share(side, out, by_mean=not (self.second_pass or self.training))

    @contextmanager
    def first_pass(self, model: nn.Module) -> Iterator[None]:
        """Let the block run ``model`` without gates, and fuse what it saw.

        It runs in evaluation mode, as at test time, and so leaves the batch statistics alone.
        """
        modes = {module: module.training for module in model.modules() if module.training}
        for site in self.sites.values():
            site.fused = None
        for module in modes:
            module.training = False
        try:
            with torch.no_grad():
                yield
        finally:
            for module in modes:
                module.training = True
        for site in self.sites.values():
            site.fuse()

    def advance(self) -> None:
        """Make this batch's features the next one's gates."""
        for site in self.sites.values():
            site.fuse()
            site.track(self.momentum)


@HOOKS.register_module()
class FeatureFusionHook(Hook):
    """Update the fused features after each iteration, and keep every rank's in checkpoints.

    It does nothing for a model without fusion, or with the ``'second pass'`` reading.
    """

    priority = 'HIGH'

    def __init__(self) -> None:
        self._ranks: list[dict[str, Tensor]] = []

    @staticmethod
    def _fusion(runner: Runner) -> FeatureFusion | None:
        fusion = getattr(bare_model(runner), 'fusion', None)
        return None if fusion is None or fusion.second_pass else fusion

    def before_train(self, runner: Runner) -> None:
        if (fusion := self._fusion(runner)) and self._ranks and runner.iter:
            for name, fused in self._ranks[get_rank() % len(self._ranks)].items():
                fusion.sites[name].fused = fused.to(fusion.sites[name].weight.device)

    def after_train_iter(self, runner: Runner, *args: Any, **kwargs: Any) -> None:
        if fusion := self._fusion(runner):
            fusion.advance()

    def after_train_epoch(self, runner: Runner) -> None:
        if fusion := self._fusion(runner):
            own = {name: site.fused.cpu() for name, site in fusion.sites.items()}
            self._ranks = all_gather_object(own)

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        checkpoint['fused_features'] = self._ranks

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        self._ranks = checkpoint.get('fused_features', [])
