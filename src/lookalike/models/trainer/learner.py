"""What a network must provide to be trained."""

from collections.abc import Sequence

from torch import Tensor, nn

from lookalike.models.base import Block

Batch = Sequence[Tensor]  # the first axis of each is the row


class Learner(nn.Module):
    """A network that the loop can train."""

    def prepare(self, block: Block) -> Batch:
        """Convert rows to the tensors that training needs."""
        raise NotImplementedError

    def losses(self, batch: Batch) -> Tensor:
        """Return each row's negative log-likelihood, or the method's closest substitute."""
        raise NotImplementedError

    def chances(self, batch: Batch) -> Tensor | None:
        """Return each row's sampling weight, or None to use every row once in each epoch."""
        return None
