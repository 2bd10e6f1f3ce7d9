"""Named places inside a network, where an activation can be read or replaced."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager

from torch import Tensor, nn

from icl_lab.errors import unknown

# Given a site's activation, returns its replacement, or None to only read it.
Hook = Callable[[Tensor], Tensor | None]


class Site(nn.Identity):
    """Marks an activation. Its name is its path in the network, such as `layers.0.heads`."""


def sites(network: nn.Module) -> dict[str, Site]:
    return {name: part for name, part in network.named_modules() if isinstance(part, Site)}


@contextmanager
def hooked(network: nn.Module, hooks: Mapping[str, Hook]) -> Iterator[None]:
    """Apply `hooks` inside the `with` block, and remove them however it ends."""
    known = sites(network)
    with ExitStack() as stack:
        for name, hook in hooks.items():
            if name not in known:
                raise unknown("site", name, known)
            stack.enter_context(
                known[name].register_forward_hook(lambda _, __, value, hook=hook: hook(value))
            )
        yield


def zero_head(layer: int, head: int) -> dict[str, Hook]:
    """The hook that silences one head, before the output projection mixes it with the others."""

    def silence(heads: Tensor) -> Tensor:  # [batch, tokens, heads, head width]
        heads = heads.clone()
        heads[:, :, head] = 0
        return heads

    return {f"layers.{layer}.heads": silence}
