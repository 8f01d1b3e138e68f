"""Web addresses."""

import re
import string
from functools import partial
from typing import Literal, Self

import polars as pl

from lookalike.arrays import Integers
from lookalike.columns.makers.common import Coarsening, Common, spelled, thinned, where
from lookalike.records import Record
from lookalike.schema.standards import URL
from lookalike.summaries import Summary

# A space stands for a made-up word and a tab for a made-up number, since a URL has neither.
WORD, NUMBER = " ", "\t"
FILLINGS = {
    WORD: ["bdfgklmnprstvz", "aeiou"] * 4 + ["bdfgklmnprstvz"],
    NUMBER: [string.digits[1:]] + [string.digits] * 7,
}
PARTS = re.compile(r"(\w+://)(?:[^/?#]*@)?([^/?#]*)(.*)")  # a login and its password are dropped
TOKEN = r"(?:\w|%[0-9a-fA-F]{2})+"
PLAIN_TOKEN = r"^([^\d%]{1,20}|\w{1,4})$"  # any other may be a key, however many people share it
RESERVED_HOST = f"{WORD}.example.com"


class Url(Record):
    """Generates URLs from common skeletons, in which rare hosts and words are made up."""

    type: Literal["url"] = "url"
    skeletons: Common

    @classmethod
    def learn(cls, texts: Summary) -> Self:
        """Keep the hosts, the words and then the skeletons that enough people share."""
        texts = thinned(texts)
        texts = where(texts, URL.passes(texts.counts["value"]))
        hosts = texts.map(lambda urls: urls.str.extract(PARTS.pattern, 2)).common["value"]
        tokens = pl.col("value").str.extract(PARTS.pattern, 3).str.extract_all(TOKEN).list.unique()
        uses = texts.counts.with_columns(tokens).explode("value").drop_nulls()
        words = Summary(uses, texts.least).map(lambda words: words).common["value"]
        plain = words.filter(words.str.contains(PLAIN_TOKEN))
        skeleton = partial(_skeleton, hosts=set(hosts), words=set(plain))
        skeletons = texts.map(lambda urls: pl.Series(list(map(skeleton, urls)), dtype=pl.String))
        steps: list[Coarsening] = [pl.Series.clone, _site]
        return cls(skeletons=Common.learn(skeletons, steps, f"https://{RESERVED_HOST}"))

    def make(self, numbers: Integers, seed: int) -> pl.Series:
        """Generate a URL for each row number."""
        made = pl.Series([""]).new_from_index(0, len(numbers))
        for skeleton, rows in self.skeletons.groups(numbers, seed):
            pieces = re.split(f"([{WORD}{NUMBER}])", skeleton)
            positions = [own for piece in pieces for own in FILLINGS.get(piece, [[piece]])]
            made.scatter(rows, spelled(positions, numbers[rows], seed))
        return made


def _skeleton(url: str, hosts: set[str], words: set[str]) -> str:
    def kept(token: re.Match[str]) -> str:
        return token[0] if token[0] in words else NUMBER if token[0].isdigit() else WORD

    _, scheme, host, rest, _ = PARTS.split(url)
    skeleton = scheme + (host if host in hosts else RESERVED_HOST) + re.sub(TOKEN, kept, rest)
    return skeleton if {WORD, NUMBER} & set(skeleton) else f"{scheme}{host}/{WORD}"


def _site(skeletons: pl.Series) -> pl.Series:
    return skeletons.str.extract(r"^\w+://[^/?#]*", 0) + f"/{WORD}"
