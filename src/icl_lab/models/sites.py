"""Named places inside a network, where an activation can be read or replaced."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

from torch import Tensor, nn

from icl_lab.errors import InputError, unknown

# A site's role is the name of the attribute that holds it.
HEADS = "heads"  # [batch, tokens, heads, head width], before the output projection
PATTERN = "pattern"  # [batch, heads, tokens, seen tokens]
EMBEDDING, RESIDUAL = "embedding", "residual"  # [batch, tokens, width]

# Given a site's activation, returns its replacement, or None to only read it.
Hook = Callable[[Tensor], Tensor | None]


class Site(nn.Identity):
    """Marks an activation. Its name is its path in the network, such as `layers.0.heads`.

    Where a model loops through a site, each visit is a site of its own: `model.residual.0`,
    `model.residual.1` and so on, as if they were a list.
    """

    @property
    def is_hooked(self) -> bool:
        return bool(self._forward_hooks)


def sites(network: nn.Module) -> dict[str, Site]:
    """Return a network's sites by name. A name is the site's path, in which a network's
    `mixer_in_site_names`, if it has one, stands for `.mixer.`."""
    mixer = getattr(network, "mixer_in_site_names", ".mixer.")
    parts = network.named_modules()
    return {path.replace(".mixer.", mixer): part for path, part in parts if isinstance(part, Site)}


def role_of(site: str) -> str:
    """Return a site's role: `residual` for both `layers.2.residual` and `model.residual.2`."""
    return next(part for part in reversed(site.split(".")) if not part.isdecimal())


@contextmanager
def hooked(network: nn.Module, hooks: Mapping[str, Hook]) -> Iterator[None]:
    """Apply `hooks` inside the `with` block, and remove them however it ends. A hook on a site's
    path is called at every visit, and one on `PATH.N` at visit N of each forward pass."""
    known = sites(network)
    with ExitStack() as stack:
        for name, hook in hooks.items():
            path, _, visit = name.rpartition(".")
            if name in known:
                stack.enter_context(
                    known[name].register_forward_hook(lambda _, __, value, hook=hook: hook(value))
                )
            elif path in known and visit.isdecimal():
                stack.enter_context(_hooked_at_visit(network, known[path], int(visit), name, hook))
            else:
                raise unknown("site", name, known)
        yield


@contextmanager
def _hooked_at_visit(
    network: nn.Module, site: Site, visit: int, name: str, hook: Hook
) -> Iterator[None]:
    visits = 0

    def at_site(_site: Site, _inputs: Any, value: Tensor) -> Tensor | None:
        nonlocal visits
        visits += 1
        return hook(value) if visits == visit + 1 else None

    def after_pass(*_: Any) -> None:
        nonlocal visits
        if visits <= visit:  # or it would read as a layer that does not matter
            raise not_reached(name)
        visits = 0

    with site.register_forward_hook(at_site), network.register_forward_hook(after_pass):
        yield


def not_reached(site: str) -> InputError:
    return InputError(f"the site {site} is not reached on this prompt")


@dataclass(frozen=True)
class SiteMap:
    """The sites that the analyses can use, each role's in the order in which a pass meets them."""

    heads: dict[str, int] = field(default_factory=dict)  # each with its count of heads
    patterns: tuple[str, ...] = ()
    residuals: dict[int, str] = field(default_factory=dict)  # by layer, where 0 is the embedding

    @classmethod
    def of(cls, activations: Mapping[str, Tensor], rows: int) -> "SiteMap":
        """Sort the activations of one pass over `rows` prompts. A site counts only if it
        has its role's axes."""

        def having(role: str, axes: int) -> list[str]:
            return [
                site
                for site, value in activations.items()
                if role_of(site) == role and value.ndim == axes and len(value) == rows
            ]

        heads = {site: activations[site].shape[2] for site in having(HEADS, 4)}
        residuals = dict(enumerate(having(EMBEDDING, 3)[:1]))
        residuals |= dict(enumerate(having(RESIDUAL, 3), 1))
        return cls(heads, tuple(having(PATTERN, 4)), residuals)

    @property
    def roles(self) -> set[str]:
        by_role = {HEADS: self.heads, PATTERN: self.patterns, RESIDUAL: self.residuals}
        return {role for role, some in by_role.items() if some}


@dataclass(frozen=True)
class Place:
    """Some tokens of the residual stream at one depth."""

    layer: int  # 0 is the embedding
    tokens: str
    site: str
    span: slice


def places_in(residuals: Mapping[int, str], **spans: slice) -> list[Place]:
    return [
        Place(layer, tokens, site, span)
        for layer, site in residuals.items()
        for tokens, span in spans.items()
    ]
