"""Named places inside a network, where an activation can be read or replaced."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from torch import Tensor, nn

from icl_lab.errors import unknown

# Given a site's activation, returns its replacement, or None to only read it.
Hook = Callable[[Tensor], Tensor | None]


class Site(nn.Identity):
    """Marks an activation. Its name is its path in the network, such as `layers.0.heads`."""

    @property
    def is_hooked(self) -> bool:
        return bool(self._forward_hooks)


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


@dataclass(frozen=True)
class Place:
    """Some tokens of the residual stream at one depth."""

    layer: int  # 0 is the embedding
    tokens: str
    site: str
    span: slice


def places_in(stream: Sequence[str], **spans: slice) -> list[Place]:
    """`stream` names the sites of the residual stream, in order."""
    return [
        Place(layer, tokens, site, span)
        for layer, site in enumerate(stream)
        for tokens, span in spans.items()
    ]


def attention_pattern(q: Tensor, k: Tensor, bias: Tensor) -> Tensor:
    """[batch, heads, tokens, seen tokens], which a fused kernel never shows."""
    return (q * q.shape[-1] ** -0.5 @ k.mT + bias).softmax(-1)
