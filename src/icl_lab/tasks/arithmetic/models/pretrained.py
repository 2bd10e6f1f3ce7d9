"""Any Hugging Face sequence-to-sequence model, fine-tuned on prompts written as text."""

import math
from functools import cache
from pathlib import Path
from typing import Any, Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from icl_lab.core.answers import Answers
from icl_lab.core.arrays import to_device
from icl_lab.core.prompts import Points
from icl_lab.core.spaces import Tokens
from icl_lab.errors import InputError
from icl_lab.models.hub import (
    check_folder,
    folder_stamp,
    is_whole_text,
    load_whole_model,
    loading,
    position_limit,
)
from icl_lab.models.network import Network, States, TargetLoss
from icl_lab.models.sites import Place, Site, SiteMap
from icl_lab.store.files import sha256
from icl_lab.tasks.arithmetic.data import ArithmeticData
from icl_lab.tasks.arithmetic.models.settings import ArithmeticModel
from icl_lab.tasks.arithmetic.notation import NOTATIONS
from icl_lab.tasks.arithmetic.task_sets import TaskSet

IGNORED = -100  # the label of padding
BYT5_BASE_PARAMETERS = 582e6


class PretrainedModel(ArithmeticModel):
    is_pretrained = True
    incidental = frozenset({"max_tokens"})
    training = {"recipe": "usual", "lr": 1e-4, "weight_decay": 0.01}

    kind: Literal["hf"] = "hf"
    name: str = Field(
        "google/byt5-base",
        min_length=1,
        description="The model's id on the Hugging Face hub, or a local folder.",
    )
    max_tokens: int = Field(
        1024, ge=1, description="The longest prompt, unless the model's own limit is lower."
    )

    @property
    def label(self) -> str:
        return f"{self.name}, fine-tuned"

    def cost(self, data: ArithmeticData, points: int, queries: int) -> float:
        """Estimate a prompt's floating-point operations at one token per character. If the model
        cannot be loaded, take ByT5-base's size."""
        count = _parameter_count(self.name)
        characters = (points + 1) * (data.variables + 1) * (data.digits / 2 + 2.5)
        return (
            1.5
            * (BYT5_BASE_PARAMETERS if isinstance(count, InputError) else count)
            * queries
            * characters
        )

    def check(self, data: ArithmeticData) -> None:
        super().check(data)
        check_folder(self.name, _load)

    def pretrained_checksums(self) -> dict[str, str]:
        return _checksums(self.name, folder_stamp(self.name))

    def check_tasks(self, data: ArithmeticData, tasks: TaskSet) -> None:
        """Refuse data that the tokenizer cannot write, or whose longest prompt is too long."""
        if isinstance(refusal := _parameter_count(self.name), InputError):
            raise refusal
        text = _Text(self, data, self.name)
        text.check_alphabet()
        # Sevens are the longest digits in words, and the other notations do not mind.
        lowest, highest = data.z_range(tasks)
        z = int("7" * len(str(max(-lowest, highest)))) * (-1 if lowest else 1)
        operands = [int("7" * data.digits)] * data.variables
        text.encode([text.notation.prompt([operands] * data.shots, [z] * data.shots, operands)])

    def site_map(self, data: ArithmeticData) -> SiteMap:
        """Return the one site, at EOS, without building the model. The other tokens of two prompts
        do not line up."""
        return SiteMap(residuals={-1: "eos"})

    def state_layers(self, data: ArithmeticData) -> dict[str, tuple[int, ...]]:
        with loading(self.name) as transformers:
            config = transformers.AutoConfig.from_pretrained(self.name, trust_remote_code=False)
        depth = getattr(config, "encoder", config).num_hidden_layers
        return dict.fromkeys(["eos", "mean"], tuple(range(depth + 1)))

    def build(self, data: ArithmeticData, blueprint: Path | None = None) -> "Pretrained":
        """Load the pretrained model or, from a run's `blueprint`, build one whose weights are to be
        loaded."""
        if not blueprint:
            return Pretrained(data, _load(self.name), _Text(self, data, self.name))
        with loading(str(blueprint)) as transformers:
            config = transformers.AutoConfig.from_pretrained(blueprint, trust_remote_code=False)
            # In fp32 whatever the config says: T5 models give NaN in fp16.
            model = transformers.AutoModelForSeq2SeqLM.from_config(config, dtype=torch.float32)
        return Pretrained(data, model, _Text(self, data, str(blueprint)))


def _load(name: str) -> Any:
    with loading(name) as transformers:
        return load_whole_model(transformers.AutoModelForSeq2SeqLM, name)


@cache
def _checksums(name: str, _stamp: str) -> dict[str, str]:
    """Hash a local model's files by their content, since a copy of the folder has other times and
    is the same model."""
    patterns = "*.safetensors", "*.bin", "config.json"
    return {path.name: sha256(path) for pattern in patterns for path in Path(name).glob(pattern)}


@cache
def _parameter_count(name: str) -> int | InputError:
    """Count a model's parameters from its config alone. An error is returned and not raised, so
    that it is cached and a hub is asked only once."""
    try:
        with loading(name) as transformers, torch.device("meta"):
            config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
            return transformers.AutoModelForSeq2SeqLM.from_config(config).num_parameters()
    except InputError as error:
        return error


class _Text:
    """Converts between numbers and the model's tokens, by way of the task's notation."""

    def __init__(self, settings: PretrainedModel, data: ArithmeticData, source: str) -> None:
        with loading(source) as transformers:
            self.tokenizer = transformers.AutoTokenizer.from_pretrained(
                source, padding_side="right", trust_remote_code=False
            )
            config = transformers.AutoConfig.from_pretrained(source, trust_remote_code=False)
        self.name, self.notation = settings.name, NOTATIONS[data.notation]
        # A T5's positions are relative, and its `n_positions` is left over from an older library.
        is_relative = hasattr(config, "relative_attention_num_buckets")
        positions = None if is_relative else position_limit(config)
        limits = settings.max_tokens, self.tokenizer.model_max_length, positions
        self.limit = min(filter(None, limits))
        self.is_signed = data.z_range(data)[0] < 0

    def check_alphabet(self) -> None:
        numbers = [*range(100), 10**14 + 10**9 + 10**6 + 1000, *[-1] * self.is_signed]
        written = [*map(self.notation.write, numbers), self.notation.prompt([[1, 2]], [3], [4, 5])]
        characters = sorted(set("".join(written)) - {" "})
        if lacking := [c for c in characters if self.decode(self.encode([c])["input_ids"]) != [c]]:
            raise InputError(
                f"the tokenizer of {self.name} cannot write these characters: {' '.join(lacking)}"
                "  Choose another data.notation, or another model"
            )

    def prompts(self, x: Tensor, y: Tensor, queries: Tensor) -> list[str]:
        """Write a text for each query, context after context."""
        return [
            self.notation.prompt(operands, results, query)
            for operands, results, asked in zip(
                x.tolist(), y.tolist(), queries.tolist(), strict=True
            )
            for query in asked
        ]

    def encode(self, texts: list[str]) -> Any:
        tokens = self.tokenizer(texts, padding=True, return_tensors="pt", verbose=False)
        if (length := tokens["input_ids"].shape[1]) > self.limit:
            raise InputError(
                f"a prompt of {length} tokens is too long: the limit for {self.name} is "
                f"{self.limit}, the lower of model.max_tokens and the model's own"
            )
        return tokens

    def decode(self, ids: Tensor) -> list[str | None]:
        """Return each row's text up to its EOS. That is None if the row has no EOS, or has another
        special token, since skipping those could make a wrong answer look right."""
        end, start = self.tokenizer.eos_token_id, self.tokenizer.bos_token_id
        special, texts = set(self.tokenizer.all_special_ids), list[str | None]()
        for row in ids.tolist():
            body = (
                [token for token in row[: row.index(end)] if token != start] if end in row else None
            )
            if body is None or special & set(body) or not is_whole_text(self.tokenizer, body):
                texts.append(None)
            else:
                texts.append(
                    self.tokenizer.decode(body, clean_up_tokenization_spaces=False).strip()
                )
        return texts


class Pretrained(Network):
    """A Hugging Face encoder-decoder that reads and writes arithmetic as text."""

    answer_tokens = "eos"

    def __init__(self, data: ArithmeticData, model: Any, text: _Text) -> None:
        super().__init__(data)
        self.model, self.text = model, text
        self.eos = Site()  # [batch, 1, width]: the encoder's last layer at EOS, while answering

    @property
    def prompt_device(self) -> torch.device:
        """The CPU, which can write the next prompts' text while a GPU is at the last step."""
        return torch.device("cpu")

    def _tokens(self, texts: list[str]) -> dict[str, Tensor]:
        tokens = self.text.encode(texts)
        return {key: to_device(tokens[key], self.device) for key in ("input_ids", "attention_mask")}

    def _inputs(self, x: Tensor, y: Tensor, queries: Tensor) -> dict[str, Tensor]:
        return self._tokens(self.text.prompts(x, y, queries))

    def answer_logits(self, prompts: Points) -> tuple[Tensor, Tensor]:
        """Return teacher-forced logits [prompts, tokens, vocabulary], and their labels."""
        answers = [self.text.notation.write(z) for z in prompts.targets.flatten().tolist()]
        tokens = self._tokens(answers)
        labels = tokens["input_ids"].masked_fill(tokens["attention_mask"] == 0, IGNORED)
        inputs = self._inputs(prompts.x, prompts.y, prompts.queries)
        return self.model(**inputs, labels=labels, use_cache=False).logits.float(), labels

    def losses(self, prompts: Points, loss: TargetLoss | None = None) -> Tensor:
        logits, labels = self.answer_logits(prompts)
        is_scored, loss = labels != IGNORED, loss or Tokens(logits.shape[-1]).loss
        by_token = loss(logits, labels.clamp_min(0)).where(is_scored, 0)
        return (by_token.sum(1) / is_scored.sum(1)).view(len(prompts.x), -1).mean(1)

    def forward(self, x: Tensor, y: Tensor, queries: Tensor) -> Tensor:
        """Write the answers. Returns their tokens' logits, [batch, queries, tokens, vocabulary]."""
        written, encoding = self._generate(x, y, queries)
        outputs = self.model(**encoding, decoder_input_ids=written[:, :-1], use_cache=False)
        return outputs.logits.unflatten(0, queries.shape[:2])

    def answer(self, *inputs: Tensor) -> Answers:
        """Generate the answers' text, and read a number from each."""
        texts = self.text.decode(self._generate(*inputs)[0][:, 1:])
        numbers = [None if text is None else self.text.notation.read(text) for text in texts]
        predictions = [math.nan if number is None else number for number in numbers]
        return Answers(torch.tensor(predictions, dtype=torch.float64).view(inputs[-1].shape[:2]))

    def _generate(self, x: Tensor, y: Tensor, queries: Tensor) -> tuple[Tensor, dict[str, Any]]:
        """Return each answer's tokens, after the start token, and what the decoder reads."""
        from transformers import GenerationConfig

        # Greedy and long enough for any number, whatever a checkpoint's own settings ask for.
        own = self.model.generation_config
        self.model.generation_config = GenerationConfig(
            max_new_tokens=self.text.notation.longest_number + 3,
            decoder_start_token_id=own.decoder_start_token_id,
            eos_token_id=self.text.tokenizer.eos_token_id,
            pad_token_id=self.text.tokenizer.pad_token_id,
        )
        inputs = self._inputs(x, y, queries)
        encoded, is_token = self.model.get_encoder()(**inputs), inputs["attention_mask"]
        at_eos = torch.arange(len(is_token), device=self.device), is_token.sum(1) - 1
        last_layer = encoded.last_hidden_state
        last_layer[at_eos] = self.eos(last_layer[at_eos][:, None])[:, 0]
        encoding = {"encoder_outputs": encoded, "attention_mask": is_token}
        return self.model.generate(**encoding), encoding

    def states(self, prompts: Points) -> States:
        x, y, query = prompts.inputs
        inputs = self._inputs(x, y, query)
        layers = self.model.get_encoder()(**inputs, output_hidden_states=True).hidden_states
        is_token = inputs["attention_mask"]
        lengths, rows = is_token.sum(1), torch.arange(len(x), device=self.device)
        return {  # the last place of a padded row is padding, not EOS
            "eos": {layer: h[rows, lengths - 1] for layer, h in enumerate(layers)},
            "mean": {
                layer: (h * is_token[..., None]).sum(1) / lengths[:, None]
                for layer, h in enumerate(layers)
            },
        }

    def places(self, points: int) -> list[Place]:
        """Return the one place to patch, at EOS: the other tokens of two prompts do not line up."""
        config = self.model.config
        depth = getattr(config, "encoder", config).num_hidden_layers
        return [Place(depth, "eos", "eos", slice(None))]

    def pass_shape(self, points: int, queries: int) -> tuple[int, int]:
        prompts = min(256, self.tokens_in_pass() // 64)
        return max(1, prompts // max(queries, 1)), prompts

    def check_prompt(self, *inputs: Tensor) -> None:
        for text in self.text.prompts(*inputs):
            self.text.encode([text])

    def hidden_matrices(self) -> list[nn.Parameter]:
        linear = [part for part in self.model.modules() if isinstance(part, nn.Linear)]
        output = self.model.get_output_embeddings()
        return [
            w for part in linear if part is not output for w in part.parameters() if w.ndim == 2
        ]

    def save_blueprint(self, folder: Path) -> None:
        self.model.config.save_pretrained(folder)
        self.text.tokenizer.save_pretrained(folder)
