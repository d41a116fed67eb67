"""Hugging Face architectures, built small from their configurations, each with a batch."""

import torch
import transformers as hf

from pruning_models import padding

_COMMON = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 4}
_TEXT = {"vocab_size": 40, "bos_token_id": 1, "eos_token_id": 2, "pad_token_id": 0}
_BERT = _COMMON | _TEXT | {"intermediate_size": 48, "initializer_range": 0.2}
_LLAMA = _BERT | {"num_key_value_heads": 2}
_GPT = _TEXT | {"n_embd": 32, "n_layer": 3, "n_head": 4, "initializer_range": 0.2}
_VIT = _COMMON | {"image_size": 16, "patch_size": 4, "initializer_range": 0.2}
_T5 = {"vocab_size": 40, "d_model": 32, "d_kv": 8, "d_ff": 48, "num_layers": 3, "num_heads": 4}
_BART = _TEXT | {"d_model": 32, "init_std": 0.2}
for _side in ("encoder", "decoder"):
    _BART |= {f"{_side}_layers": 2, f"{_side}_attention_heads": 4, f"{_side}_ffn_dim": 48}
_EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 24}


def text(count=40):
    ids = torch.randint(3, 40, (count, 11))
    return {"input_ids": ids, "attention_mask": (~padding(count, 11)).long()}


def translation(count=40):
    return text(count) | {"decoder_input_ids": torch.randint(3, 40, (count, 7))}


def images(count=40):
    return {"pixel_values": torch.randn(count, 3, 16, 16)}


def large_images(count=40):
    return {"pixel_values": torch.randn(count, 3, 32, 32)}


# For each class: its configuration, its batches, and the parts that it can lose with uniform=False.
ARCHITECTURES = {
    "BertForSequenceClassification": (_BERT, text, "uhl"),
    "RobertaForMaskedLM": (_BERT, text, "uhl"),
    "ElectraForTokenClassification": (_BERT | {"embedding_size": 16}, text, "uhl"),
    "AlbertForMaskedLM": (_BERT | {"embedding_size": 16}, text, "uh"),
    "DistilBertForSequenceClassification": (_COMMON | _TEXT | {"hidden_dim": 48}, text, "uhl"),
    "MPNetModel": (_BERT, text, "uhl"),
    "DebertaV2ForSequenceClassification": (_BERT | {"pooler_hidden_size": 32}, text, "uhl"),
    "ModernBertForMaskedLM": (_BERT | {"cls_token_id": 1, "sep_token_id": 2}, text, "uhl"),
    "XLMWithLMHeadModel": (_TEXT | {"emb_dim": 32, "n_layers": 2, "n_heads": 4}, text, "uh"),
    "GPT2LMHeadModel": (_GPT, text, "uhl"),
    "OpenAIGPTLMHeadModel": (_GPT, text, "uhl"),
    "GPTNeoXForCausalLM": (_BERT, text, "uhl"),
    "GPTJForCausalLM": (_GPT | {"rotary_dim": 4}, text, "uhl"),
    "OPTForCausalLM": (_COMMON | _TEXT | {"ffn_dim": 48, "word_embed_proj_dim": 32}, text, "uhl"),
    "BloomForCausalLM": (_TEXT | {"hidden_size": 32, "n_layer": 3, "n_head": 4}, text, "ul"),
    "MptForCausalLM": (_TEXT | {"d_model": 32, "n_layers": 3, "n_heads": 4}, text, "ul"),
    "FalconForCausalLM": (_COMMON | _TEXT | {"multi_query": False}, text, "uhl"),
    "LlamaForCausalLM": (_LLAMA, text, "uhl"),
    "MistralForCausalLM": (_LLAMA, text, "uhl"),
    "Qwen2ForCausalLM": (_LLAMA, text, "uhl"),
    "Qwen3ForCausalLM": (_LLAMA | {"head_dim": 8}, text, "uhl"),
    "Gemma2ForCausalLM": (_LLAMA | {"head_dim": 8}, text, "uhl"),
    "PhiForCausalLM": (_LLAMA, text, "uhl"),
    "Phi3ForCausalLM": (_LLAMA, text, "ul"),
    "MixtralForCausalLM": (_LLAMA | {"num_local_experts": 4}, text, "uhl"),
    "Qwen2MoeForCausalLM": (
        _LLAMA | _EXPERTS | {"shared_expert_intermediate_size": 40},
        text,
        "uhl",
    ),
    "T5ForConditionalGeneration": (_T5, translation, "uhl"),
    "BartForConditionalGeneration": (_BART, translation, "uhl"),
    "ViTForImageClassification": (_VIT | {"intermediate_size": 48}, images, "uhl"),
    "Dinov2ForImageClassification": (_VIT, images, "uhl"),
    "CLIPVisionModelWithProjection": (_VIT | {"intermediate_size": 48}, images, "uhl"),
    "SwinForImageClassification": (
        {
            "image_size": 32,
            "embed_dim": 16,
            "depths": [2, 2],
            "num_heads": [2, 4],
            "window_size": 4,
        },
        large_images,
        "uhl",
    ),
    "ConvNextForImageClassification": (
        {"num_stages": 2, "hidden_sizes": [8, 16], "depths": [2, 2], "layer_scale_init_value": 1.0},
        large_images,
        "ul",
    ),
    "ResNetForImageClassification": (
        {"embedding_size": 8, "hidden_sizes": [16, 32], "depths": [3, 2], "layer_type": "basic"},
        large_images,
        "cl",
    ),
    "MobileNetV1ForImageClassification": (
        {"image_size": 32, "depth_multiplier": 0.25, "initializer_range": 0.3},
        large_images,
        "c",
    ),
}


def build(name, **options):
    torch.manual_seed(0)
    kind = getattr(hf, name)
    return kind(kind.config_class(**ARCHITECTURES[name][0]), **options).eval()


def batches_for(name, count=2):
    return [ARCHITECTURES[name][1]() for _ in range(count)]


@torch.no_grad()
def first_output(model, batch):
    return model(**batch)[0]
