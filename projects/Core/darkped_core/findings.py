"""What ``darkped check`` reports."""

from collections.abc import Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Finding:
    """Something that is wrong with the data.

    Attributes:
        cause: What was seen.
        remedy: What to change.
        fatal: It would make a whole run meaningless, so training stops for it.
        minor: Sound data sets have it too, so training does not mention it.
    """

    cause: str
    remedy: str = ''
    fatal: bool = False
    minor: bool = False

    def __str__(self) -> str:
        return f'{self.cause} {self.remedy}'.strip()


@dataclass
class Report:
    """What something holds, by heading, and what is wrong with it."""

    facts: dict[str, str] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)

    def __str__(self) -> str:
        width = max(map(len, self.facts), default=0)
        lines = [f'{name:{width}}  {value}' for name, value in self.facts.items()]
        for finding in sorted(self.findings, key=lambda f: (not f.fatal, f.minor)):
            kind = 'Error' if finding.fatal else 'Note' if finding.minor else 'Warning'
            lines += [
                '',
                f'{kind}: {finding.cause}',
                *[f'  {finding.remedy}'] * bool(finding.remedy),
            ]
        if all(finding.minor and not finding.fatal for finding in self.findings):
            lines += ['', 'Nothing is wrong.']
        return '\n'.join(lines)


def examples(names: Sequence[str]) -> str:
    """List the first few names."""
    return ', '.join(names[:5]) + ' and more' * (len(names) > 5)
