"""What a column's name suggests.

A header can add to the protection that a column's values call for, and a header that names a thing
can relax it. No protection needs a header to be recognised.
"""

import re
from dataclasses import dataclass
from typing import Self

from lookalike.schema.model import Detail


def word_set(words: str) -> frozenset[str]:
    """Return the words of a text as a set."""
    return frozenset(words.split())


PEOPLE = word_set(
    "patient pt person people customer cust client user member employee emp staff student pupil "
    "subject participant respondent individual account acct holder cardholder owner guest "
    "passenger driver player applicant borrower buyer donor household resident subscriber tenant "
    "visitor voter worker doctor physician nurse teacher manager author contact kunde kunden mrn"
)
GOODS = word_set(  # things that never describe one person, in several languages
    "product item sku article drug produkt produktu produit producto produto prodotto artikel "
    "articulo artículo towar товар 商品 商品名 製品 产品 상품"
)
THINGS = GOODS | word_set(
    "store shop branch category type genre region country city state zone location department dept "
    "status plan class course ward site channel campaign media currency language brand model group "
    "team school hospital clinic station file company town village county district province "
    "municipality airport diagnosis icd procedure species sensor device machine meter beach unit "
    "supplier vendor make colour color stadt ort ville commune ciudad municipio cidade città "
    "comune miasto stad plaats город 都市 市区町村 城市 도시 land pays país paese kraj страна "
    "bundesland diagnose diagnostic diagnóstico diagnostico diagnosi diagnoza rozpoznanie диагноз "
    "診断 诊断"
)
PRICES = word_set(
    "price fare tariff distance preis prix precio prezzo preço prijs cena цена 価格 价格"
)
LABELS = word_set("name names label title description desc")
# The id or number of a possession may identify one person. So may the number that a record keeper
# gives out, as in "hospital no".
POSSESSIONS = word_set("group file device meter machine unit")
RECORD_KEEPERS = word_set("hospital clinic school plan")
IDENTIFIERS = word_set("id ids uuid guid pid uid mrn identifier subjid usubjid")
NUMBERINGS = word_set("no nr nbr num number key ref reference index idx code nummer")
POSTCODES = word_set("zip zipcode postcode postal postalcode plz")
MEASURES = word_set("year yr age day days week month hour time timestamp date epoch rank")
PHONES = word_set("phone telephone tel mobile cellphone fax telefon")
PERSONAL_CODES = word_set("ssn iban passport username login password ip licence license")
SEXES = word_set("sex gender geschlecht sexe sexo")
SEX_WORDS = dict.fromkeys(word_set("f w female woman women weiblich femme mujer"), 1)
SEX_WORDS |= dict.fromkeys(word_set("m male man men männlich homme hombre"), 2)
FIRST_NAMES = word_set("firstname forename givenname middlename fname vorname prenom")
LAST_NAMES = word_set("lastname surname familyname maidenname lname nachname apellido")
NAME_WORDS = word_set("name names fullname nom nombre")
ADDRESSES = word_set("address addr street adresse strasse anschrift")


@dataclass(frozen=True)
class Header:
    """A column's name as lower-case words: CustomerID, customer_id and customerid are alike."""

    words: tuple[str, ...]

    @classmethod
    def of(cls, name: str) -> Self:
        """Split a name into its words."""
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name.replace("#", " no ")).lower()
        words: list[str] = []
        for word in re.findall(r"[^\W\d_]+", spaced):
            joined = re.fullmatch(r"(.+)(id|name|number|no)", word)
            words += joined.groups() if joined and joined[1] in PEOPLE | THINGS else [word]
        return cls(tuple(words))

    def has(self, words: frozenset[str]) -> bool:
        """Whether the name contains one of the words, either whole or split in two."""
        pairs = map("".join, zip(self.words, self.words[1:], strict=False))
        return not words.isdisjoint([*self.words, *pairs])

    @property
    def is_identifier(self) -> bool:
        """Whether the name says that the column is an identifier: id, id_order, patient_no."""
        if not self.words:
            return False
        numbered = self.is_numbering and self.has(PEOPLE)
        return numbered or self.words[-1] in IDENTIFIERS or self.words[0] in IDENTIFIERS

    @property
    def is_numbering(self) -> bool:
        """Whether the name suggests an identifier if values are distinct: ticket_no, Unnamed: 0."""
        return self.words in ((), ("unnamed",)) or self.words[-1] in NUMBERINGS

    @property
    def is_person(self) -> bool:
        """Whether the name is a single word for a person: patient, Subject."""
        return len(self.words) == 1 and self.has(PEOPLE)

    @property
    def names_a_person(self) -> bool:
        """Whether the last word, ignoring "id" or "no", means a person: CustomerID, users."""
        words = [word for word in self.words if word not in IDENTIFIERS | NUMBERINGS]
        return any(word in PEOPLE or word[:-1] in PEOPLE for word in words[-1:])

    @property
    def names_a_thing(self) -> bool:
        """Whether the name is of something other than a person: city, ProductID, zip."""
        words = [word for word in self.words if word not in IDENTIFIERS | NUMBERINGS | LABELS]
        is_numbered = self.has(NUMBERINGS - {"code"})
        if (is_numbered and self.has(RECORD_KEEPERS)) or (
            self.has(POSSESSIONS) and (is_numbered or self.has(IDENTIFIERS))
        ):
            return False
        return self.has(POSTCODES) or any({word, word[:-1]} & THINGS for word in words[-1:])

    @property
    def detail(self) -> Detail | None:
        """The personal detail that the name refers to, if any."""
        words = [word for word in self.words if word not in NUMBERINGS]
        if self.has(FIRST_NAMES):
            return "first_name"
        if self.has(LAST_NAMES):
            return "last_name"
        if words and words[-1] in NAME_WORDS and (self.has(PEOPLE) or "full" in words):
            return "name"
        if words and words[-1] in PHONES:
            return "phone"
        if (words and words[-1] in PERSONAL_CODES) or self.has(word_set("ipaddress cardnumber")):
            return "code"
        is_address = words and words[-1] in ADDRESSES | {"line"} and self.has(ADDRESSES)
        return "address" if is_address else None
