"""The `train` section of a run file."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, model_validator

from icl_lab.config.overrides import merge
from icl_lab.config.settings import Neutral, Settings
from icl_lab.errors import InputError
from icl_lab.plugins.registry import (
    LOSS,
    OPTIMIZER,
    BuiltInName,
    PluginName,
    find,
    is_stored,
    name_among,
)
from icl_lab.training.goal import Goal
from icl_lab.training.plugin_loss import PluginLoss
from icl_lab.training.plugin_optimizer import PluginOptimizer

LARGEST_RATE = 1e30
OPTIMIZERS = ("muon", "adam")

# The tuned recipe is the fields' own defaults.
USUAL_RECIPE = {
    "optimizer": BuiltInName("adam"),
    "lr": 1e-3,
    "batch_size": 64,
    "weight_decay": 0.0,
    "warmup_steps": 0,
    "decay_share": 0.0,
    "clip": None,
    "precision": "fp32",
}
QUICK_RECIPE = {
    "batch_size": 16,
    "lr": 0.01,
    "muon_lr": 0.012,
    "weight_decay": 0.05,
    "warmup_steps": 10,
    "decay_share": 0.9,
    "precision": "fp32",  # at such widths, bf16 is slower
}
RECIPES: dict[str, Mapping[str, Any]] = {"usual": USUAL_RECIPE, "quick": QUICK_RECIPE}


class TrainSettings(Settings):
    incidental = frozenset(
        {
            "recipe",
            "micro_batch_size",
            "compile",
            "cuda_graph",
            "validations",
            "validation_contexts",
            "snapshots",
            "snapshot_spacing",
            "checkpoint_seconds",
            "tensorboard",
            "start_from",  # the run's id has the parent's weights, wherever they lie
        }
    )

    recipe: Literal["tuned", "usual", "quick"] = Field(
        "tuned",
        description="A set of defaults for the keys below. `usual` is Adam at a constant 1e-3, "
        "batch 64, in fp32, with no decay and no clipping. `quick` is for models about 32 wide: "
        "batch 16, in fp32, with Adam at 0.01, Muon at 0.012 and a longer decay.",
    )
    start_from: str = Field(
        "",
        description="Start with the weights of a finished run or a snapshot: `FOLDER`, "
        "`FOLDER@STEP` or `trained:NAME`. Its `model` is taken over, and so is each key of its "
        "`data` that this run does not set. `steps` are then further steps.",
    )
    steps: int = Field(
        2000, ge=1, le=10**9, description="The number of optimiser steps, each on a new batch."
    )
    stop_at: Annotated[Goal | None, Neutral(None)] = Field(
        None,
        description="A goal, such as `{metric: accuracy, above: 0.9}`. The run stops at the first "
        "validation that meets it, and otherwise after `steps`.",
    )
    batch_size: int = Field(32, ge=1, le=65536, description="The number of prompts in a batch.")
    micro_batch_size: int | None = Field(
        None,
        ge=1,
        description="The most prompts in one pass, to save memory. A batch's passes add up to the "
        "same gradient.",
    )
    loss: Annotated[str, name_among(LOSS, "default"), Neutral("default")] = Field(
        "default",
        description="`default` is the squared error for real labels, and otherwise the "
        "cross-entropy. Or name [your own](own.md#a-loss).",
    )
    loss_options: dict[str, Any] = Field({}, description="Keyword arguments for your own loss.")
    optimizer: Annotated[str, name_among(OPTIMIZER, *OPTIMIZERS)] = Field(
        "muon",
        description="`muon`, `adam` or [your own](own.md#an-optimiser). `muon` updates the blocks' "
        "matrices, and leaves the rest to Adam.",
    )
    optimizer_options: dict[str, Any] = Field(
        {}, description="Keyword arguments for your own optimiser."
    )
    lr: float = Field(
        3e-3,
        gt=0,
        le=LARGEST_RATE,
        description="The peak learning rate. Adam or your own optimiser takes it as it is. It "
        "moves `muon_lr` too, unless that is set.",
    )
    muon_lr: float = Field(
        0.02,
        gt=0,
        le=LARGEST_RATE,
        description="Muon's peak rate. Unless it is set, it follows `lr`: twice the default `lr` "
        "gives twice the default here.",
    )
    momentum_warmup_steps: Annotated[int, Neutral(0)] = Field(
        0, ge=0, description="Steps over which Muon's momentum rises from 0.85 to its usual 0.95."
    )
    lr_scale: Annotated[float, Neutral(1.0)] = Field(
        1.0,
        gt=0,
        le=1e6,
        description="Multiplies both rates, so that one sweep tunes runs whose own rates differ.",
    )
    weight_decay: float = Field(
        0.01,
        ge=0,
        description="Decoupled weight decay, as in AdamW. A parameter with the attribute "
        "`_no_weight_decay` has none.",
    )
    warmup_steps: int = Field(50, ge=0, description="Steps over which the rates rise from zero.")
    decay_share: float = Field(
        0.6, ge=0, le=1, description="The last share of the steps, over which the rates fall to 0."
    )
    clip: float | None = Field(
        1.0, gt=0, description="The norm that gradients are clipped to. `null` turns clipping off."
    )
    precision: Literal["auto", "fp32", "tf32", "bf16"] = Field(
        "auto",
        description="`auto` takes bf16 only on hardware that computes it natively. `tf32` is fp32 "
        "with faster matrix products in training, on NVIDIA GPUs from Ampere on.",
    )
    compile: bool = Field(
        False,
        description="Train through `torch.compile`, and on CUDA as a CUDA graph. It needs a C++ "
        "compiler, and up to a minute at each start.",
    )
    cuda_graph: bool | Literal["auto"] = Field(
        "auto",
        description="On CUDA: record a whole step once and replay it. `auto` does so wherever it "
        "can, `true` also warns where it cannot, and `false` takes plain steps.",
    )
    device_batches: Annotated[bool, Neutral(False)] = Field(
        False,
        description="For built-in `functions`: draw the training batches on the device. Each kind "
        "of device then has its own prompts, and `icl sample` writes the CPU's.",
    )
    keep: Annotated[Literal["last", "best"], Neutral("last")] = Field(
        "last", description="Which weights are the model: `best` has the least validation loss."
    )
    validations: int = Field(
        10, ge=1, le=10_000, description="How many times to validate, evenly spaced over training."
    )
    validation_contexts: int = Field(
        200, ge=2, le=10**6, description="The number of contexts in each validation."
    )
    snapshots: Annotated[int, Field(ge=1, le=10_000)] | tuple[NonNegativeInt, ...] = Field(
        4,
        description="The weights to keep: how many sets, or a list of steps, where 0 is the first "
        "weights. The last step's are always among them.",
    )
    snapshot_spacing: Literal["even", "log"] = Field(
        "even",
        description="With a count of `snapshots` only. `log`: step 0, and then from step 1 to the "
        "last in equal ratios.",
    )
    checkpoint_seconds: float = Field(
        30,
        ge=0,
        description="The seconds between checkpoints, which is the most work that an interruption "
        "loses.",
    )
    tensorboard: bool = Field(
        False,
        description="Also write the validation curves for TensorBoard, into the run's folder.",
    )

    @classmethod
    def defaults_for(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        return dict(RECIPES.get(values.get("recipe", ""), {}))

    @classmethod
    def with_defaults(cls, given: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
        """Lay the keys that a user has `given` over a model's and a task's `defaults`. Unless
        Muon's rate is given, it keeps the ratio to `lr` that it has in the defaults."""
        keys, written = merge(defaults, given), set(map(str.casefold, given))
        settings = cls.model_validate(keys)
        if "lr" not in written or "muon_lr" in written or not settings.uses_muon:
            return keys
        all_but_lr = {key: value for key, value in given.items() if key.casefold() != "lr"}
        default_lr = cls.model_validate(merge(defaults, all_but_lr)).lr
        # Rounded, so that a user who writes the same rate out gets the same run.
        muon_lr = float(f"{settings.muon_lr * (settings.lr / default_lr):.12g}")
        return keys | {"muon_lr": min(muon_lr, LARGEST_RATE)}

    @model_validator(mode="after")
    def _check_snapshots(self) -> Self:
        if (last := max(self.snapshot_steps())) > self.steps:
            raise InputError(f"snapshots has {last}, and steps is {self.steps}")
        return self

    @model_validator(mode="after")
    def _spell_options(self) -> Self:
        for name, key in ((self.loss, "loss_options"), (self.optimizer, "optimizer_options")):
            if isinstance(name, PluginName) and not is_stored():
                self.__dict__[key] = find(name.role, name).as_arguments(getattr(self, key))
        return self

    @property
    def has_plugin_loss(self) -> bool:
        return isinstance(self.loss, PluginName)

    @property
    def has_plugin_optimizer(self) -> bool:
        return isinstance(self.optimizer, PluginName)

    @property
    def uses_muon(self) -> bool:
        return self.optimizer == "muon" and not self.has_plugin_optimizer

    @property
    def why_no_graph(self) -> str:
        """What among these keys keeps a step from being recorded as a CUDA graph, or nothing."""
        if self.has_plugin_optimizer or self.has_plugin_loss:
            return "an optimiser or a loss of your own"
        is_one_pass = (self.micro_batch_size or self.batch_size) >= self.batch_size
        return "" if is_one_pass and not self.compile else "compile or micro-batches"

    def plugin_loss(self) -> PluginLoss | None:
        """Return the user's loss, which must be loaded, or None for the task's own."""
        if not self.has_plugin_loss:
            return None
        return PluginLoss(find(LOSS, self.loss), self.loss_options)

    def plugin_optimizer(self) -> PluginOptimizer | None:
        """Return the user's optimiser, which must be loaded, or None for a built-in one."""
        if not self.has_plugin_optimizer:
            return None
        return PluginOptimizer(find(OPTIMIZER, self.optimizer), self.lr, self.optimizer_options)

    def unused(self) -> set[str]:
        is_used = {
            "muon_lr": self.uses_muon,
            "momentum_warmup_steps": self.uses_muon,
            "weight_decay": not self.has_plugin_optimizer,
            "optimizer_options": self.has_plugin_optimizer,
            "loss_options": self.has_plugin_loss,
            "snapshot_spacing": not isinstance(self.snapshots, tuple),
        }
        return {key for key in is_used if not is_used[key]}

    def identity(self) -> dict[str, Any]:
        """Return the keys that decide the weights. Those of validation count only where it chooses
        the weights."""
        chooses = self.keep == "best" or self.stop_at
        choosing = {"validations", "validation_contexts"} if chooses else set()
        return super().identity() | self.model_dump(include=choosing)

    def validation_steps(self) -> set[int]:
        return self.evenly_spaced(self.validations)

    def snapshot_steps(self) -> set[int]:
        """Return the steps whose weights are kept, by a run that does not stop early."""
        if isinstance(self.snapshots, tuple):
            return {*self.snapshots, self.steps}
        if self.snapshot_spacing == "even" or self.snapshots == 1:
            return self.evenly_spaced(self.snapshots)
        ratios = self.snapshots - 2
        return {0, *(round(self.steps ** (n / ratios)) for n in range(ratios)), self.steps}

    def evenly_spaced(self, count: int) -> set[int]:
        """Return up to `count` steps, the last step among them."""
        return {-(-self.steps * part // count) for part in range(1, count + 1)}
