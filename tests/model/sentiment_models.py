"""Tiny Hugging Face models, whose weights are set by hand so that each knows three words."""

import torch
import transformers

WORDS = ("kaputt", "unterwegs", "wunderbar")  # negative, neutral and positive


def save_model(folder, classes=("negative", "neutral", "positive"), words=WORDS):
    """Each word speaks for the class in its place. Attention takes the mean of a text's words."""
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words]
    sizes = {"num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 1}
    config = transformers.BertConfig(
        vocab_size=len(tokens), hidden_size=8, id2label=dict(enumerate(classes)), **sizes
    )
    network = transformers.BertForSequenceClassification(config).requires_grad_(False)
    for name, weights in network.named_parameters():
        weights.fill_(name.endswith("LayerNorm.weight"))
    bert, attention = network.bert, network.bert.encoder.layer[0].attention
    bert.embeddings.word_embeddings.weight[-len(words) :] = torch.eye(len(words), 8)
    for layer in attention.self.value, attention.output.dense, bert.pooler.dense:
        layer.weight.copy_(torch.eye(8))
    network.classifier.weight.copy_(4 * torch.eye(len(classes), 8))
    network.save_pretrained(folder)
    transformers.BertTokenizer(vocab={token: n for n, token in enumerate(tokens)}).save_pretrained(
        folder
    )
    return str(folder)
