"""A predictor as users hold it: it takes any arrays, checks them, and shows its sites."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import pandas as pd
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from icl_lab.core.answers import Answers
from icl_lab.core.arrays import as_float64
from icl_lab.core.public_form import asking_every_token
from icl_lab.core.spaces import LARGEST
from icl_lab.errors import InputError, unknown
from icl_lab.models.predictor import ModelPredictor
from icl_lab.models.sites import Hook, not_reached
from icl_lab.runs.predictors import PromptRouter, Route

Array = Tensor | ArrayLike


class LoadedPredictor:
    """A model, baseline or other predictor, ready to answer prompts. Get one from `load` or
    `train`."""

    def __init__(self, router: PromptRouter) -> None:
        self._router = router
        first = router.routes[0].predictor
        self._model = first if isinstance(first, ModelPredictor) else None

    def predict(self, x: Array, y: Array, queries: Array) -> Answers:
        """Answer `queries` [batch, queries, dim] after the contexts `x` [batch, points, dim] and
        `y` [batch, points]. For one context, leave out the batch axis.

        Where `x` and `queries` are both DataFrames, their columns are matched by name.
        """
        _check_same_rows(x, y)
        queries = _in_columns_of(x, queries)
        parts = [_numbers(name, part) for name, part in (("x", x), ("y", y), ("queries", queries))]
        if is_single := parts[2].ndim == 2:
            parts = [part[None] for part in parts]
        route, prompt = self._router.route(*self._shaped(*parts))
        if self._model and self._model.hooks and prompt[-1].shape[1]:
            answers = _predict_through_hooks(self._model, *prompt)
        else:
            answers = route.predictor.predict(*prompt)
        if not is_single:
            return answers
        logits = None if answers.logits is None else answers.logits[0]
        diagnostics = {key: values[0] for key, values in answers.diagnostics.items()}
        return Answers(answers.predictions[0], logits, diagnostics)

    def predict_tokens(self, tokens: Array) -> Answers:
        """Predict what follows each of `tokens` [batch, tokens], from that token and those before
        it. For one sequence, leave out the batch axis."""
        if not self._router.takes_tokens:
            raise InputError("this predictor takes labelled points: call `predict`")
        numbers = _numbers("tokens", tokens)
        if numbers.ndim not in (1, 2):
            raise InputError(f"expected tokens [batch, tokens], not {list(numbers.shape)}")
        x, y, queries = asking_every_token(torch.atleast_2d(numbers))
        if numbers.ndim == 1:
            return self.predict(x[0], y[0], queries[0])
        return self.predict(x, y, queries)

    def _shaped(self, x: Tensor, y: Tensor, queries: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        if queries.ndim == 3 and x.shape == y.shape == (len(queries), 0):  # an empty list
            x = x.reshape(len(x), 0, queries.shape[2])
        if y.ndim == 3 and y.shape[2] == 1:  # a column, as `table[["y"]]` is
            y = y[..., 0]
        if not (x.ndim == queries.ndim == 3 and y.shape == x.shape[:2] and len(x)) or (
            x.shape[::2] != queries.shape[::2]
        ):
            shapes = ", ".join(str(list(part.shape)) for part in (x, y, queries))
            raise InputError(
                "expected x [batch, points, dim], y [batch, points] and queries "
                f"[batch, queries, dim], not {shapes}"
            )
        if self._router.dim not in (None, x.shape[2]):
            raise InputError(f"x has width {x.shape[2]}, and the model takes {self._router.dim}")
        return x, y, queries

    @property
    def module(self) -> nn.Module:
        """The trained network itself, in evaluation mode. `module(x, y, queries)` gives the
        queries' outputs, with gradients. For a token task, call `module(tokens)`."""
        if not self._model:
            raise InputError("only a trained model has a module")
        if self._model.hooks:
            raise InputError("a module has no hooks: take that of the predictor without them")
        return self._model.network.eval()

    @property
    def sites(self) -> list[str]:
        """The names of the activations that can be read or replaced. Only a model has any."""
        return list(self._model.network.site_names) if self._model else []

    def with_hooks(self, hooks: Mapping[str, Hook]) -> "LoadedPredictor":
        """Return a copy of this predictor with hooks at the named sites.

        A hook is handed its site's activation, on the CPU wherever the model is, and returns a
        replacement or None. The copy takes a whole batch in one pass.
        """
        if not self._model:
            raise InputError("only a trained model has sites")
        for name in hooks.keys() - {*self.sites, *self._model.network.named_sites()}:
            raise unknown("site", name, self.sites)
        both = {name: partial(_in_turn, self._model.hooks.get(name), hooks[name]) for name in hooks}
        model = replace(self._model.with_hooks(both), in_one_pass=True)
        return LoadedPredictor(replace(self._router, routes=[Route(model.network.task, model)]))

    def activations(self, site: str, x: Array, y: Array, queries: Array) -> Tensor:
        """Return what `site` holds as the queries are answered, always with a batch axis. For a
        model that writes its answer in steps, that is at the last step."""
        if visits := [name for name in self.sites if name.rpartition(".")[0] == site]:
            raise InputError(f"{site} has several activations: name {visits[0]} to {visits[-1]}")
        seen: list[Tensor] = []
        self.with_hooks({site: lambda value: seen.append(value.clone())}).predict(x, y, queries)
        if not seen:
            raise not_reached(site)
        return seen[-1]


def _predict_through_hooks(model: ModelPredictor, *inputs: Tensor) -> Answers:
    """Answer, and raise InputError if a hook was never called: its site would seem not to
    matter."""
    waiting = set(model.hooks)

    def noted(site: str, value: Tensor) -> Tensor | None:
        waiting.discard(site)
        return model.hooks[site](value)

    answers = model.with_hooks({site: partial(noted, site) for site in waiting}).predict(*inputs)
    if waiting:
        raise not_reached(min(waiting))
    return answers


def _in_turn(first: Hook | None, second: Hook, value: Tensor) -> Tensor:
    """Apply both hooks in turn, on the CPU, and check what each returns."""
    if isinstance(value, Tensor) and not value.is_cpu:
        return _in_turn(first, second, value.cpu()).to(value.device)
    for hook in filter(None, [first, second]):
        if (replaced := hook(value)) is None:
            continue
        if isinstance(value, Tensor):
            if not isinstance(replaced, Tensor) or replaced.ndim != value.ndim:
                raise InputError(f"a hook must give None, or a tensor like its {list(value.shape)}")
            replaced = replaced.to(value.dtype)
        value = replaced
    return value


def _check_same_rows(x: Array, y: Array) -> None:
    """Refuse points and labels that pair up in one way by position, and in another by index."""
    if not (isinstance(x, pd.DataFrame) and isinstance(y, pd.Series | pd.DataFrame)):
        return
    if len(x) == len(y) and set(x.index) == set(y.index) and not x.index.equals(y.index):
        raise InputError(
            "x and y have the same index in different orders: give y.loc[x.index] to pair them "
            "by index, or y.to_numpy() to pair them by position"
        )


def _in_columns_of(x: Array, queries: Array) -> Array:
    if not (isinstance(x, pd.DataFrame) and isinstance(queries, pd.DataFrame)):
        return queries
    if x.columns.equals(queries.columns):
        return queries
    if set(x.columns) != set(queries.columns) or x.columns.has_duplicates:
        raise InputError(
            f"x has the columns {list(x.columns)!r:.100}, and queries "
            f"{list(queries.columns)!r:.100}: give both the same ones"
        )
    return queries[x.columns]


def _numbers(name: str, array: Array) -> Tensor:
    try:
        numbers = as_float64(array)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} is no array of numbers: {error}") from None
    if not numbers.isfinite().all():
        raise InputError(f"{name} holds NaN, a missing value or infinity")
    if (numbers.abs() > LARGEST).any():
        raise InputError(f"{name} holds a number beyond ±{LARGEST:.0e}")
    return numbers
