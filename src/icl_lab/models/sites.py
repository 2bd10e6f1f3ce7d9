"""Named places inside a network, where an activation can be read or replaced."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from torch import Tensor, nn
from torch.utils.hooks import RemovableHandle

from icl_lab.errors import InputError, unknown

# A site's role is the name of the attribute that holds it.
HEADS = "heads"  # [batch, tokens, heads, head width], before the output projection
PATTERN = "pattern"  # [batch, heads, tokens, seen tokens]
EMBEDDING, RESIDUAL = "embedding", "residual"  # [batch, tokens, width]

# Given a site's activation, returns its replacement, or None to only read it.
Hook = Callable[[Tensor], Tensor | None]


class Site(nn.Identity):
    """Marks an activation. Its name is its path in the network, such as `layers.0.heads`.

    Where a user's model loops through a site, each visit is a site of its own: `model.residual.0`,
    `model.residual.1` and so on, as if they were a list.
    """

    def hooked(self, hook: Hook) -> RemovableHandle:
        """Apply `hook` inside a `with` block."""
        return self.register_forward_hook(lambda _site, _inputs, value: hook(value))


def is_watched(module: nn.Module) -> bool:
    """Return whether anything may read or replace a module's output: a torch hook, or a library
    such as nnsight that has wrapped its `forward`. Work for their sake is skipped otherwise."""
    return bool(module._forward_hooks) or "forward" in module.__dict__


class QKVSites(NamedTuple):
    """The sites of a mixer's queries, keys and values, each [batch, tokens, heads, head width].

    The mixer's block registers them, as `layers.0.q`, since in some mixers `q` is a linear layer.
    """

    q: Site
    k: Site
    v: Site

    @classmethod
    def new(cls) -> "QKVSites":
        return cls(Site(), Site(), Site())

    def through(self, q: Tensor, k: Tensor, v: Tensor) -> list[Tensor]:
        """Pass each through its site, if that is watched. Here each is [batch, heads, tokens, head
        width], but a `q` or `k` that all heads share may have one head."""
        return [
            site(part.expand(-1, v.shape[1], -1, -1).transpose(1, 2).contiguous()).transpose(1, 2)
            if is_watched(site)
            else part
            for site, part in zip(self, (q, k, v), strict=True)
        ]


@dataclass(frozen=True)
class SiteInLoop:
    """A site in one of the passes through a looped block."""

    site: Site
    block: nn.Module
    loop: int
    loops: int

    @contextmanager
    def hooked(self, hook: Hook) -> Iterator[None]:
        """Apply `hook` inside a `with` block, in this pass alone."""
        passes_done = 0

        def after_pass(*_: Any) -> None:
            nonlocal passes_done
            passes_done += 1

        def in_this_pass(value: Tensor) -> Tensor | None:
            return hook(value) if passes_done % self.loops == self.loop else None

        with self.site.hooked(in_this_pass), self.block.register_forward_hook(after_pass):
            yield


NamedSites = Mapping[str, Site | SiteInLoop]


class HasSites(Protocol):
    def named_sites(self) -> NamedSites: ...

    def register_forward_hook(self, hook: Callable[..., None]) -> RemovableHandle: ...


def sites(module: nn.Module, prefix: str = "") -> dict[str, Site]:
    """Return the sites inside `module`, by their paths."""
    parts = module.named_modules(prefix=prefix)
    return {path: part for path, part in parts if isinstance(part, Site)}


def role_of(site: str) -> str:
    """Return a site's role: `residual` for both `layers.2.residual` and `model.residual.2`."""
    return next(part for part in reversed(site.split(".")) if not part.isdecimal())


@contextmanager
def hooked(network: HasSites, hooks: Mapping[str, Hook]) -> Iterator[None]:
    """Apply `hooks` inside the `with` block, and remove them however it ends. A hook on a site's
    path is called at every visit, and one on `PATH.N` at visit N of each forward pass."""
    known = network.named_sites()
    with ExitStack() as stack:
        for name, hook in hooks.items():
            path, _, visit = name.rpartition(".")
            if name in known:
                stack.enter_context(known[name].hooked(hook))
            elif path in known and visit.isdecimal():
                stack.enter_context(_hooked_at_visit(network, known[path], int(visit), name, hook))
            else:
                raise unknown("site", name, known)
        yield


@contextmanager
def _hooked_at_visit(
    network: HasSites, site: Site | SiteInLoop, visit: int, name: str, hook: Hook
) -> Iterator[None]:
    visits = 0

    def at_site(value: Tensor) -> Tensor | None:
        nonlocal visits
        visits += 1
        return hook(value) if visits == visit + 1 else None

    def after_pass(*_: Any) -> None:
        nonlocal visits
        if visits <= visit:  # or it would read as a layer that does not matter
            raise not_reached(name)
        visits = 0

    with site.hooked(at_site), network.register_forward_hook(after_pass):
        yield


def not_reached(site: str) -> InputError:
    return InputError(f"the site {site} is not reached on this prompt")


@dataclass(frozen=True)
class SiteMap:
    """The sites that the analyses can use, each role's in the order in which a pass meets them."""

    heads: dict[str, int] = field(default_factory=dict)  # each with its count of heads
    patterns: tuple[str, ...] = ()
    residuals: dict[int, str] = field(default_factory=dict)  # by layer, where 0 is the embedding
    shapes: dict[str, tuple[int, ...]] = field(default_factory=dict)  # of the sites of any role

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
        shapes = {site: tuple(value.shape) for site, value in activations.items()}
        return cls(heads, tuple(having(PATTERN, 4)), residuals, shapes)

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
