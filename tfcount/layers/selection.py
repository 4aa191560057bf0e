"""IRLC's decision process (Trott et al., Eq. 5-8 and 10), as functions of its logits.

Choosing is sequential and has no gradient. Once the choices are known, every step's logits are a cumulative sum, so
the differentiable part runs over all steps at once, and nothing is back-propagated through a loop.

Shapes: R rollouts of T steps over N regions. `logits (B, N + 1)` ends with the stop logit, and is `EXCLUDED` for
padding. An action is a region's index, or N to stop.
"""

from collections.abc import Callable

from keras import ops

from tfcount.types import Tensor

EXCLUDED = -1e9

# Takes the step, the logits (B, R, N + 1) and the actions so far (B, R, T), and returns the next actions (B, R).
Policy = Callable[[Tensor, Tensor, Tensor], Tensor]


def greedy(step: Tensor, logits: Tensor, actions: Tensor) -> Tensor:
    return ops.argmax(logits, axis=-1)


def greedy_then_sampled(uniforms: Tensor) -> Policy:
    """The first rollout is greedy. Each other one inverts its distribution at `uniforms (T, B, R - 1)`."""

    def policy(step: Tensor, logits: Tensor, actions: Tensor) -> Tensor:
        chances = ops.softmax(logits[:, 1:])[..., :-1]
        reached = (ops.cumsum(chances, axis=-1) > ops.take(uniforms, step, axis=0)[..., None]) & (chances > 0)
        sampled = ops.argmax(ops.pad(ops.cast(reached, "float32"), ((0, 0), (0, 0), (0, 1)), constant_values=0.5), -1)
        return ops.concatenate([ops.argmax(logits[:, :1], axis=-1), sampled], axis=1)

    return policy


def roll_out(logits: Tensor, interactions: Tensor, policy: Policy, rollouts: int, steps: int) -> Tensor:
    """Returns the actions `(B, R, T)` that `policy` takes. Every action after a stop is a stop."""
    logits, effects = ops.stop_gradient(logits), ops.stop_gradient(_effects(interactions))
    batch, stop = ops.shape(logits)[0], ops.shape(logits)[1] - 1

    def unfinished(step: Tensor, logits: Tensor, actions: Tensor, stopped: Tensor) -> Tensor:
        return ops.logical_and(step < steps, ops.logical_not(ops.all(stopped)))

    def advance(step: Tensor, logits: Tensor, actions: Tensor, stopped: Tensor) -> tuple[Tensor, ...]:
        action = ops.where(stopped, stop, ops.cast(policy(step, logits, actions), "int32"))
        action = ops.reshape(action, ops.shape(stopped))  # The loop needs static shapes.
        actions = ops.where(ops.arange(steps) == step, action[..., None], actions)
        return step + 1, logits + ops.reshape(_rows(effects, action), ops.shape(logits)), actions, action == stop

    start = (
        ops.zeros((), "int32"),
        ops.tile(logits[:, None], (1, rollouts, 1)),
        ops.zeros((batch, rollouts, steps), "int32") + stop,
        ops.zeros((batch, rollouts), "bool"),
    )
    return ops.while_loop(unfinished, advance, start)[2]


def step_logits(logits: Tensor, interactions: Tensor, actions: Tensor) -> Tensor:
    """The logits `(B, R, T, N + 1)` that each of `actions` was chosen from."""
    batch, rollouts, steps = ops.shape(actions)
    effects = _rows(_effects(interactions), ops.reshape(actions, (batch, rollouts * steps)))
    effects = ops.reshape(effects, (batch, rollouts, steps, ops.shape(logits)[1]))
    earlier = ops.pad(effects[:, :, :-1], ((0, 0), (0, 0), (1, 0), (0, 0)))
    return logits[:, None, None] + ops.cumsum(earlier, axis=2)


def decided(actions: Tensor, stop: Tensor) -> Tensor:
    """1 for each step up to and including the first stop, then 0."""
    return ops.pad(ops.cast(actions[..., :-1] != stop, "float32"), ((0, 0), (0, 0), (1, 0)), constant_values=1.0)


def summarize(logits: Tensor, interactions: Tensor, mask: Tensor, actions: Tensor) -> Tensor:
    """Each rollout's count, log-probability, total entropy and total interaction penalty: `(B, R, 4)`."""
    stop = ops.shape(mask)[1]
    log_chances = ops.log_softmax(step_logits(logits, interactions, actions))
    taken, live = ops.one_hot(actions, stop + 1), decided(actions, stop)
    log_probability = ops.sum(live * ops.sum(taken * log_chances, axis=-1), axis=-1)
    entropy = -ops.sum(live * ops.sum(ops.exp(log_chances) * log_chances, axis=-1), axis=-1)

    size = ops.abs(interactions)
    huber = ops.where(size <= 1, 0.5 * ops.square(size), size - 0.5)
    regions = ops.maximum(ops.sum(ops.cast(mask, "float32"), axis=-1, keepdims=True), 1.0)
    counted = ops.sum(taken, axis=2)[..., :-1]
    penalty = ops.sum(counted * (ops.sum(huber, axis=-1) / regions)[:, None], axis=-1)
    return ops.stack([ops.sum(counted, axis=-1), log_probability, entropy, penalty], axis=-1)


def _effects(interactions: Tensor) -> Tensor:
    """What each action adds to the logits, `(B, N + 1, N + 1)`. A region excludes itself; stopping changes nothing."""
    index = ops.arange(ops.shape(interactions)[1])
    effects = ops.where(index[:, None] == index[None, :], EXCLUDED, interactions)
    return ops.pad(effects, ((0, 0), (0, 1), (0, 1)))


def _rows(matrices: Tensor, indices: Tensor) -> Tensor:
    """Rows `(B, K)` of `(B, M, W)`, as `(B, K, W)`."""
    batch, height, width = ops.shape(matrices)
    return ops.take(ops.reshape(matrices, (-1, width)), indices + height * ops.arange(batch)[:, None], axis=0)
