"""The membership attack that trains a shadow of the model on the model's own rows."""

from dataclasses import replace

import numpy as np

from lookalike import metrics
from lookalike.metrics.likelihood import divergence
from lookalike.models import Block, Discriminating, Domain, Latent, Method, Model, Run, Training

MAX_ROWS = 25_000


def shadow_attack(
    method: Method, model: Model, domain: Domain, members: Block, others: Block, run: Run
) -> metrics.Attack:
    """Score real rows by what an encoder or a discriminator shows of them. This takes one more fit.

    The shadow's rows, in and out, are both synthetic. Real rows on one side would teach the
    attacker to tell real from synthetic instead.
    """
    if not isinstance(model, Latent | Discriminating):
        raise metrics.UndefinedError(f"{method.name} has no encoder or discriminator to attack.")
    rng, rows = run.generator("shadow"), min(domain.rows, MAX_ROWS)
    inside, outside = model.sample(rows, rng), model.sample(rows, rng)
    training = Training([inside], rows, outside[: max(rows // 10, 1)])
    shadow, _ = method.fit(domain, training, replace(run, seed=run.seed + 1))

    def observed(source: Model, block: Block) -> metrics.Observed:
        label = domain.label
        classes = np.zeros(len(block), dtype=np.int64) if label is None else block.codes[label]
        if isinstance(source, Discriminating):
            return metrics.Observed(source.realness(block)[:, None], classes)
        assert isinstance(source, Latent)
        # The axes of two encoders do not align, but how well a row is rebuilt carries over.
        means, deviations = source.encode(block)
        features = [*means, source.log_likelihood(block, means), divergence(means, deviations)]
        return metrics.Observed(np.column_stack(features), classes)

    seen = (shadow, inside), (shadow, outside), (model, members), (model, others)
    return metrics.shadow_attack(*(observed(*pair) for pair in seen))
