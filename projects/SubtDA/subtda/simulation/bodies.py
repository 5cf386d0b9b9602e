"""Articulated people."""

from dataclasses import dataclass

import numpy as np
from numpy import ndarray
from numpy.random import Generator

from ..geometry import rotation
from .solids import Builder, Shape, Thing, grounded

# How often each pose is drawn. Those on the ground are common, because this is for rescue.
POSES = {'walk': 0.34, 'stand': 0.24, 'crouch': 0.14, 'sit': 0.14, 'lie': 0.14}


@dataclass
class _Posture:
    """Angles in radians. A limb's angle is measured from straight down, forward being positive."""

    lean: float  # of the trunk, forward
    thighs: ndarray  # left and right, as are the others
    shins: ndarray
    spread: ndarray  # of the legs, sideways
    upper_arms: ndarray
    forearms: ndarray
    raised: ndarray  # of the arms, sideways


def _posture(pose: str, phase: float, rng: Generator) -> _Posture:
    def pair(low: float, high: float) -> ndarray:
        return rng.uniform(low, high, 2)

    upper = pair(-0.25, 0.4)
    p = _Posture(
        rng.uniform(-0.06, 0.15), pair(-0.1, 0.15), pair(-0.15, 0.05), pair(0, 0.13),
        upper, upper + pair(0, 1) ** 2 * 2.2, pair(0.04, 0.3),
    )  # fmt: skip
    if pose in ('stand', 'walk', 'lie') and rng.random() < 0.25:  # waving, pointing, reaching
        busy = rng.random(2) < 0.75
        p.raised = np.where(busy, pair(0.2, 2.2), p.raised)
        p.upper_arms = np.where(busy, pair(0, 1.5) * (rng.random() < 0.5), p.upper_arms)
        p.forearms = p.upper_arms + pair(0, 1)
    if pose == 'walk':
        legs = phase + np.array([0, np.pi])
        stride = rng.uniform(0.18, 0.42)
        p.thighs = stride * np.sin(legs) + 0.08
        p.shins = p.thighs - 0.1 - 2 * stride * np.cos(legs + 0.5).clip(min=0)
        swing = -stride * np.sin(legs)
        p.upper_arms, p.forearms, p.spread = p.upper_arms + swing, p.forearms + swing, p.spread / 2
    elif pose == 'stand' and rng.random() < 0.15:  # stooping
        p.lean = rng.uniform(0.2, 0.9)
    elif pose == 'crouch':
        p.lean, p.spread = rng.uniform(0.1, 0.8), pair(0.05, 0.35)
        p.thighs, p.shins = (
            rng.uniform(1.2, 1.9) + pair(0, 0.1),
            rng.uniform(-0.9, -0.5) + pair(0, 0.1),
        )
        if rng.random() < 0.4:  # on one knee
            p.thighs[0], p.shins[0], p.thighs[1], p.shins[1] = rng.uniform(0, 0.5), -1.5, 1.6, -0.2
        p.upper_arms, p.forearms = pair(0, 0.9), pair(0.4, 1.7)
    elif pose == 'sit':  # on the floor, with legs out or knees up
        knees = pair(0, 0.9) * (rng.random() < 0.7)
        p.lean, p.spread = rng.uniform(-0.35, 0.35), pair(0.03, 0.35)
        p.thighs, p.shins = 1.55 + knees, 1.55 - 1.15 * knees
        p.upper_arms, p.forearms = pair(-0.3, 0.7), pair(0.3, 1.5)
    elif pose == 'seated':
        p.lean, p.spread = rng.uniform(-0.2, 0.45), pair(0.03, 0.3)
        p.thighs, p.shins, p.forearms = pair(1.35, 1.6), pair(-0.4, 0.6), pair(0.9, 1.6)
    return p


def _limb(forward: float, sideways: float) -> ndarray:
    return np.array(
        [np.sin(forward), np.cos(forward) * np.sin(sideways), -np.cos(forward) * np.cos(sideways)]
    )


def make_person(rng: Generator, pose: str | None = None, phase: float | None = None) -> Thing:
    """Return a person who faces +x on the floor at the origin; one who lies, lies along x.

    The box holds the head, trunk, legs and pack. As in most label sets, it does not grow with an
    outstretched arm.

    Args:
        rng: Draws the build, the clothes and the posture.
        pose: One of ``POSES``; by default it is drawn.
        phase: Of a walker's stride, in radians; by default it is drawn.
    """
    pose = pose or str(rng.choice(list(POSES), p=list(POSES.values())))
    drawn_phase, seated = rng.uniform(0, 2 * np.pi), pose == 'sit' and rng.random() < 0.4
    p = _posture('seated' if seated else pose, drawn_phase if phase is None else phase, rng)
    h, girth = rng.uniform(1.5, 1.93), rng.uniform(0.85, 1.3)
    lying = _lay_down(p, rng) if pose == 'lie' else np.eye(3)

    body, trunk = Builder(), rotation(pitch=p.lean, yaw=rng.normal(0, 0.15))
    width, depth = 0.092 * h * girth**0.7, 0.06 * h * girth * rng.uniform(0.9, 1.15)
    body.add(Shape.BALL, (0, 0, 0), (depth * 1.05, width * 1.02, 0.075 * h))
    body.add(Shape.CYLINDER, trunk @ (0, 0, 0.13 * h), (depth, width * 0.95, 0.12 * h), trunk)
    body.add(Shape.BALL, trunk @ (0, 0, 0.245 * h), (depth * 1.05, width * 1.2, 0.07 * h), trunk)
    head = trunk @ (rng.uniform(0, 0.05), 0, 0.405 * h)
    body.rod(trunk @ (0, 0, 0.29 * h), head, 0.055)
    body.add(Shape.BALL, head, np.array([0.1, 0.083, 0.118]) * rng.uniform(0.95, 1.15), trunk)
    if rng.random() < 0.4:  # a helmet
        body.add(Shape.BALL, head + trunk @ (0.01, 0, 0.06), (0.14, 0.115, 0.09), trunk)
    if rng.random() < 0.3 and pose != 'lie':  # a pack
        half = rng.uniform((0.06, 0.12, 0.14), (0.13, 0.18, 0.27))
        body.add(Shape(rng.integers(3)), trunk @ (-depth - 0.8 * half[0], 0, 0.16 * h), half, trunk)
    if rng.random() < 0.15 and pose in ('stand', 'walk'):  # a long coat or a skirt
        body.upright(Shape.CYLINDER, (depth * 1.25, width * 1.1), -rng.uniform(0.12, 0.35) * h, 0)

    shoulders, soles = [], []
    for k, side in enumerate((1, -1)):
        hip = np.array([0, side * 0.5 * width, -0.01 * h])
        knee = hip + 0.235 * h * _limb(p.thighs[k], 0) + (0, side * 0.235 * h * p.spread[k], 0)
        ankle = knee + 0.24 * h * _limb(p.shins[k], side * p.spread[k] / 2)
        body.rod(hip, knee, 0.044 * h * girth**0.7, joint=True)
        body.rod(knee, ankle, 0.032 * h * girth**0.5)
        foot = rotation(pitch=-p.shins[k] * (abs(p.shins[k]) > 1))
        body.add(Shape.BALL, ankle + foot @ (0.05, 0, -0.025), (0.135, 0.055, 0.055), foot)
        shoulders.append(trunk @ (0, side * (width + 0.025), 0.275 * h))
        body.add(Shape.BALL, shoulders[-1] + (0, side * 0.02, -0.03), 0.058)
        soles.append(ankle[2] - 0.08)

    body.boxed = False
    for k, side in enumerate((1, -1)):
        elbow = shoulders[k] + 0.175 * h * _limb(p.upper_arms[k], side * p.raised[k])
        hand = elbow + 0.21 * h * _limb(p.forearms[k], side * p.raised[k] * rng.uniform(0.3, 1.2))
        body.rod(shoulders[k], elbow, 0.048 * girth, joint=True)
        body.rod(elbow, hand, 0.038 * girth**0.5)
        if pose in ('stand', 'walk') and p.forearms[k] < 0.6 and rng.random() < 0.08:  # a bag
            body.add(
                Shape.BOX, hand - (0, 0, 0.15), rng.uniform((0.1, 0.04, 0.1), (0.22, 0.08, 0.18))
            )
    if seated:
        body.upright(Shape(rng.integers(2)), rng.uniform(0.15, 0.25), min(*soles, -0.3), -0.1)
    if pose == 'lie':
        body.turn(lying)
    return grounded(body.build(pose, margin=0.03))


def _lay_down(p: _Posture, rng: Generator) -> ndarray:
    """Bend the limbs to suit lying on the back, the front or a side, and return that rotation."""
    way = rng.integers(3)
    p.lean, p.upper_arms = rng.uniform(0, 0.08), np.zeros(2)
    p.thighs, p.shins, p.forearms = np.zeros(2), np.zeros(2), np.zeros(2)
    p.spread, p.raised = rng.uniform(0, 0.25, 2), p.raised.clip(max=1.2)
    if way == 0 and rng.random() < 0.4:  # on the back, a knee up
        p.thighs[0] = rng.uniform(0.3, 0.9)
        p.shins[0] = -p.thighs[0]
    elif way == 2:  # on a side, curled
        p.lean, p.thighs, p.shins = (
            rng.uniform(0, 0.4),
            rng.uniform(0, 1.1, 2),
            rng.uniform(-0.7, 0, 2),
        )
        p.upper_arms, p.forearms = rng.uniform(0.2, 1.4, 2), rng.uniform(0.8, 2.4, 2)
        p.spread, p.raised = np.zeros(2), np.zeros(2)
    return rotation(pitch=-np.pi / 2) @ rotation(
        yaw=(0, np.pi, rng.choice([-1, 1]) * np.pi / 2)[way]
    )
