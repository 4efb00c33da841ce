"""Hugging Face's real trainers, around a tiny random model. Nothing is downloaded."""

import copy
import os

os.environ.update(HF_HUB_OFFLINE="1", HF_DATASETS_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1")

import datasets
import tokenizers
import transformers
import trl

WORDS = ["<pad>", "<eos>", "<unk>", "user", "assistant", *"abcdefg"]
PROMPTS = [f"{first} {second}" for first in "abcd" for second in "efg"]
QUIET = {
    "use_cpu": True,
    "bf16": False,
    "report_to": "none",
    "disable_tqdm": True,
    "save_strategy": "no",
    "logging_steps": 1,
    "learning_rate": 1e-2,
    "max_steps": 2,
}


def tokenizer():
    vocabulary = {word: number for number, word in enumerate(WORDS)}
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, "<unk>"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    made = transformers.PreTrainedTokenizerFast(
        tokenizer_object=words, pad_token="<pad>", eos_token="<eos>", unk_token="<unk>"
    )
    made.model_input_names = ["input_ids", "attention_mask"]
    made.chat_template = "{% for m in messages %}{{ m.role }} {{ m.content }} {% endfor %}assistant"
    return made


def model():
    transformers.set_seed(0)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1}
    tokens = {"vocab_size": len(WORDS), "pad_token_id": 0, "eos_token_id": 1, "bos_token_id": None}
    config = transformers.LlamaConfig(num_attention_heads=1, **sizes, **tokens)
    return transformers.LlamaForCausalLM(config)


def text_of(text):
    return text if isinstance(text, str) else text[-1]["content"]


class Judge:
    """Two reward functions, and a row for each training completion that they have seen."""

    def __init__(self):
        self.rows = []
        self.at_step = {}
        """What to raise while a step's batch is scored, once."""

    def count_a(self, prompts, completions, completion_ids, trainer_state, split, **_):
        step = trainer_state.global_step + 1
        if step in self.at_step:
            raise self.at_step.pop(step)
        scores = [0.1 * text_of(one).split().count("a") for one in completions]
        seen = zip(prompts, completions, scores, self.short(completions), strict=True)
        if split[0] == "train":
            for row, ids in zip(seen, completion_ids, strict=True):
                self.rows.append((step, *copy.deepcopy(row), len(ids), ids[-1] > 1))
        return scores

    def short(self, completions, **_):
        """It has no opinion of a completion with a "b"."""
        words = [text_of(one).split() for one in completions]
        return [None if "b" in one else float(len(one) < 3) for one in words]


def prompts(split, *, chat=False):
    texts = PROMPTS if split == "train" else ["g g g", "f f f"]
    texts = [[{"role": "user", "content": text}] for text in texts] if chat else texts
    return datasets.Dataset.from_dict({"prompt": texts, "split": [split] * len(texts)})


def rl_trainer(folder, judge, *, kind="GRPO", chat=False, functions=None, **options):
    sizes = {"per_device_train_batch_size": 4, "per_device_eval_batch_size": 2}
    defaults = {"num_generations": 2, "max_completion_length": 4, "beta": 0.0}
    options = QUIET | sizes | defaults | options
    return getattr(trl, f"{kind}Trainer")(
        model(),
        reward_funcs=functions or [judge.count_a, judge.short],
        args=getattr(trl, f"{kind}Config")(str(folder), **options),
        train_dataset=prompts("train", chat=chat),
        eval_dataset=prompts("test", chat=chat),
        processing_class=tokenizer(),
    )


def plain_trainer(folder, **options):
    rows = [{"input_ids": [n, n + 1, n + 2], "labels": [n, n + 1, n + 2]} for n in range(2, 10)]
    options = QUIET | {"per_device_train_batch_size": 2} | options
    arguments = transformers.TrainingArguments(str(folder), **options)
    return transformers.Trainer(model(), arguments, train_dataset=rows, eval_dataset=rows[:2])
