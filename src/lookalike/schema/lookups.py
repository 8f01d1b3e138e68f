"""Tell a lookup, such as a list of plans or countries, from a table that may describe people.

A table is a lookup only on evidence. Either its name says that it lists terms, or its values do:
they are everyday words or places, which many rows of other tables share. In both cases each column
must be shown to be harmless, so a header that is not recognised can only add protection.
"""

import re
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from lookalike.io import Keys, columns_of
from lookalike.io.sql_types import UUID
from lookalike.schema.headers import LABELS, PEOPLE, POSTCODES, PRICES, Header, word_set
from lookalike.schema.names import are_everyday_words, are_full_names, are_places, name_detail
from lookalike.schema.personal import CODES, PHONE, STREET, are_secrets, sample_of, share_matching
from lookalike.summaries import MIN_PEOPLE

# The limits are judgements, not tuned.
MOST_ROWS = 10_000  # of a table whose name says that it is a lookup
MOST_UNNAMED_ROWS = 300  # of any other, which leaves room for all countries
MOST_WITH_PROSE = 300  # rows of a table that has sentences
LEAST_PAY = 500  # a smaller number is taken for a rank, a rate or a limit
MOST_RANK = 10  # times the number of rows, as in 10, 20, 30

TERMS = word_set(
    "status state type kind category subcategory genre language locale country nation region "
    "continent province county city territory currency timezone plan tier permission role "
    "privilege priority severity reason method mode stage flag feature colour color airline "
    "airport carrier shipper uom lookup enum "
    "kategorie kategorien sprache sprachen land länder laender währung waehrung rolle rollen typ "
    "typen statut catégorie categorie langue pays devise ville estado tipo categoría categoria "
    "idioma país pais paises moneda ciudad stato lingua paese valuta kraj статус страна"
)
# The tables in which frameworks record their migrations, and Django's groups of permissions
FRAMEWORKS = (
    r"migrations?(history|lock|versions)?$|^(alembic|goosedb|schema|db)versions?$|^authgroup$"
    r"|^(flywayschemahistory|databasechangelog(lock)?|sequelizemeta|arinternalmetadata)$"
)
SECRETS = "password|passwd|pwd|secret|token|credential|api_?key|private_?key"
PRIVATE = word_set("birth birthday birthdate born dob salary wage pay income email mail pin")
ACTORS = PEOPLE | word_set("by creator editor assignee")
SYSTEM_ACCOUNTS = ["postgres", "root", "sa", "admin", "system", "app", "flyway", "liquibase"]
RECORD_TIMES = word_set(
    "created inserted updated update modified changed deleted applied installed executed "
    "dateexecuted started finished migration run tstamp timestamp valid effective"
)
QUANTITIES = PRICES | word_set(
    "cents fee cost limit max min quota seats order sort position rank population area alt "
    "altitude elevation offset code iso numeric version"
)
CONTACT = rf"\w@\w|://|{PHONE}|{CODES}|{STREET}"
SERIAL = r"^\w{0,8}[-_ ]?\d{3,}$|^[\da-fA-F-]{32,}$"


@dataclass(frozen=True)
class Evidence:
    """What one table's name and values tell of whether it is a lookup."""

    name: str
    frame: pl.DataFrame
    keys: Keys
    referring_rows: int  # in all other tables

    @cached_property
    def doubt(self) -> str | None:
        """Why the table may describe people, or None if it is a lookup."""
        height = self.frame.height
        if not (self.is_named or self.referring_rows >= MIN_PEOPLE * height):
            return "few rows of other tables share each row"
        if height > (MOST_ROWS if self.is_named else MOST_UNNAMED_ROWS):
            return "it is long"
        for column in self._own_columns:
            if doubt := self._doubt_of(column):
                return f"{column.name} may hold {doubt}"
        return None if self._is_of_framework or self._lists_terms else "its rows are no terms"

    @cached_property
    def is_named(self) -> bool:
        """Whether the table's name says that it lists terms: order_statuses, type_of_room."""
        words = Header.of(self._unqualified).words
        if not words or {"by", "per"} & set(words):
            return self._is_of_framework
        noun = words[words.index("of") - 1] if "of" in words else words[-1]
        singular = {noun, *(re.sub(*rule, noun) for rule in (("e?s$", ""), ("s$", "")))}
        return self._is_of_framework or bool({*singular, re.sub("ies$", "y", noun)} & TERMS)

    @property
    def _unqualified(self) -> str:
        return self.name.rpartition(".")[2]

    @cached_property
    def _is_of_framework(self) -> bool:
        return bool(re.search(FRAMEWORKS, re.sub(r"[\W_]", "", self._unqualified.lower())))

    @cached_property
    def _own_columns(self) -> list[pl.Series]:
        """The values of each column that has some, and is no foreign key."""
        own = (c for c in self.frame if c.name not in self.keys.referring and c.count())
        return [column.drop_nulls() for column in own]

    @property
    def _lists_terms(self) -> bool:
        """Whether the rows differ in their labels, as the statuses of single people would not."""
        texts = (column for column in self._own_columns if column.dtype == pl.String)
        labels = [column.name for column in texts if share_matching(column, SERIAL) < 0.5]
        if not labels and not (self.is_named and len(self.keys.referring) > 1):
            return False
        rows = columns_of(self.frame, [*labels, *self.keys.referring])
        return rows.n_unique() >= 0.9 * rows.height

    def _doubt_of(self, values: pl.Series) -> str | None:
        header = Header.of(values.name)
        is_key = (values.name,) == self.keys.primary_key
        if values.dtype == pl.Boolean:
            return None
        if header.has(PRIVATE | POSTCODES) or re.search(SECRETS, values.name.lower()):
            return "personal details"
        if self._names_somebody(header):
            is_system = values.cast(pl.String).str.to_lowercase().is_in(SYSTEM_ACCOUNTS).all()
            return None if is_system else "personal details"
        if values.dtype.is_temporal():
            return None if header.has(RECORD_TIMES) or self._is_of_framework else "birth dates"
        if values.dtype.is_numeric():
            return self._doubt_of_numbers(values, header, is_key=is_key)
        return self._doubt_of_texts(values.cast(pl.String).str.strip_chars(), header, is_key=is_key)

    def _names_somebody(self, header: Header) -> bool:
        """Whether a header is like `manager` or `last_name`, and not like `customer_type_id`."""
        if header.has(TERMS | QUANTITIES) and not header.detail and not header.names_a_person:
            return False
        is_limit = header.has(word_set("max min limit"))
        return not is_limit and bool(header.detail or header.has(ACTORS) or header.names_a_person)

    def _doubt_of_numbers(self, values: pl.Series, header: Header, *, is_key: bool) -> str | None:
        if self._is_of_framework or (self.is_named and (is_key or header.has(QUANTITIES))):
            return None
        largest = values.cast(pl.Float64).abs().to_numpy().max()
        if self.is_named:
            return None if largest < LEAST_PAY else "pay"
        is_rank = is_key or header.has(QUANTITIES - PRICES) or largest <= 1
        return None if is_rank and largest <= MOST_RANK * len(values) else "ages, dates or pay"

    def _doubt_of_texts(self, texts: pl.Series, header: Header, *, is_key: bool) -> str | None:
        if texts.str.contains(CONTACT).any():
            return "contact details"
        if self._is_of_framework or (is_key and texts.str.contains(UUID).all()):
            return None
        is_setting = any(Header.of(name).has(word_set("value val")) for name in self.frame.columns)
        named_secret = rf"(?i)({SECRETS})" + (r"\w*\W?\s*[:=]" * (not is_setting))
        words = texts.str.extract_all(r"[^\s\"',:=]+").explode().drop_nulls()
        if are_secrets(words).any() or texts.str.contains(named_secret).any():
            return "secrets"
        if len(texts) > MOST_WITH_PROSE and share_matching(texts, r"( \S+){7}") > 0.1:
            return "notes"
        sample = sample_of(texts.unique().sort()).to_list()
        if are_places(sample):
            return None
        if not self.is_named:
            is_plain = all(are_everyday_words(sample)) or (is_key and max(map(len, sample)) <= 1)
            return None if is_plain else "names"
        is_label = header.has(LABELS | TERMS) or is_key
        has_names = sum(are_full_names(sample)) > len(sample) * is_label / 2
        return "names" if has_names or (not header.has(TERMS) and name_detail(sample)) else None
