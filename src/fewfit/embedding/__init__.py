"""Texts and images to vectors, by a pretrained model."""

from fewfit.embedding.folder import FILE, ImageFolder
from fewfit.embedding.images import open_image
from fewfit.embedding.listing import inside, list_folder
from fewfit.embedding.pretrained import Kind, Pretrained, find_again, find_model
from fewfit.embedding.vectors import embed, embed_images, embed_texts

__all__ = [
    "FILE",
    "ImageFolder",
    "Kind",
    "Pretrained",
    "embed",
    "embed_images",
    "embed_texts",
    "find_again",
    "find_model",
    "inside",
    "list_folder",
    "open_image",
]
