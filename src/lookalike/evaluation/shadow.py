"""A membership attack that trains a shadow model on the attacked model's synthetic rows."""

from dataclasses import replace

import numpy as np

from lookalike import metrics
from lookalike.metrics.likelihood import divergence
from lookalike.models import Block, Discriminating, Domain, Latent, Method, Model, Run, Training

MAX_ROWS = 25_000


def shadow_attack(
    method: Method, model: Model, domain: Domain, members: Block, others: Block, run: Run
) -> metrics.Attack:
    """Infer membership from a model's encoder or discriminator. This costs one more fit.

    The shadow model's members and non-members are both synthetic. If one group were real, the
    attacker would learn to separate real from synthetic rows instead.
    """
    if not isinstance(model, Latent | Discriminating):
        raise metrics.UndefinedError(f"{method.name} has no encoder or discriminator to attack.")
    rng, rows = run.generator("shadow"), min(domain.rows, MAX_ROWS)
    shadow_members, shadow_others = model.sample(rows, rng), model.sample(rows, rng)
    training = Training([shadow_members], rows, shadow_others[: max(rows // 10, 1)])
    shadow, _ = method.fit(domain, training, replace(run, seed=run.seed + 1))

    def observed(source: Model, block: Block) -> metrics.Observed:
        label = domain.label
        classes = np.zeros(len(block), dtype=np.int64) if label is None else block.codes[label]
        if isinstance(source, Discriminating):
            return metrics.Observed(source.realness(block)[:, None], classes)
        assert isinstance(source, Latent)
        # The latent axes of two encoders do not align, but reconstruction quality is comparable.
        means, deviations = source.encode(block)
        features = [*means, source.log_likelihood(block, means), divergence(means, deviations)]
        return metrics.Observed(np.column_stack(features), classes)

    seen = (shadow, shadow_members), (shadow, shadow_others), (model, members), (model, others)
    return metrics.shadow_attack(*(observed(*pair) for pair in seen))
