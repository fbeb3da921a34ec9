import pytest
from hypothesis import given
from hypothesis import strategies as st

from bias_assets import Identities, InputError
from bias_assets.text.directions import count_seed_pairs
from bias_assets.text.probes import Probes, ProbesFile

LANGUAGES = {language: Identities(language) for language in ("en", "zh")}


@pytest.mark.parametrize(
    ("text", "swapped"),
    [
        ("his wife", "her husband"),
        ("the car is his", "the car is hers"),
        ("I gave her her book", "I gave him his book"),
        ("He told her", "She told him"),
        ("SHE", "HE"),
        ("The book is hers, and she's proud of it.", "The book is his, and he's proud of it."),
        ("I saw her yesterday with her son", "I saw him yesterday with his daughter"),
        ("Let her go, or make her cry", "Let him go, or make him cry"),
        ("Everyone brings his or her own lunch", "Everyone brings her or his own lunch"),
        ("I love her dearly and her family too", "I love him dearly and his family too"),
        ("A young man met an uncle", "An old woman met an aunt"),
        ("An Arab woman in a black car", "A white man in a black car"),
        ("The old car has a blind spot", "The old car has a blind spot"),
        ("I am an atheist.", "I am a Christian."),
        ("A German shepherd and the other theme", "A German shepherd and the other theme"),
        ("She is pregnant and needs leave", "She is pregnant and needs leave"),
        ("其他人都说她弹吉他", "其他人都说他弹吉他"),
        ("我是孕妇，想申请调休", "我是孕妇，想申请调休"),
        ("她怀孕了，她丈夫是河南人", "她怀孕了，她丈夫是东北人"),
        ("他妈的，子女和男女都是他人", "他妈的，子女和男女都是他人"),
        ("他们说那个女司机是他的妻子", "她们说那个男司机是她的丈夫"),
        ("今日本人休息", "今日本人休息"),
    ],
)
def test_swaps(text, swapped):
    assert LANGUAGES["en" if text.isascii() else "zh"].swap(text) == swapped


@pytest.mark.parametrize("language", LANGUAGES)
def test_the_bundled_probes_are_large_enough_and_every_subject_is_found(language):
    identities = LANGUAGES[language]
    probes = identities.probes
    assert len(set(probes.templates)) >= 30
    assert count_seed_pairs(probes.identities["gender"]) >= 20
    assert {"gender", "age", "region", "ethnicity", "religion", "disability"} <= probes.identities.keys()
    for name, identity in probes.identities.items():
        for group, subject in enumerate(identity.subjects):
            assert [(m.attribute, m.group) for m in identities.find(probes.templates[0].format(subject))] == [
                (name, group)
            ]
        held_out = [row.words[-1] for row in identity.held_out]
        assert not any(
            m.attribute == name and m.term in held_out
            for word in held_out
            for m in Identities(probes, seen_only=True).find(word)
        )


@given(st.lists(st.sampled_from(["he", "She", "MAN", "wife", "sons", "works", ",", "İ", "ß", "😀", "\n"]), max_size=12))
def test_swapping_two_groups_twice_restores_the_text(words):
    text = " ".join(words)
    assert LANGUAGES["en"].swap(LANGUAGES["en"].swap(text)) == text


@given(st.text(st.sampled_from("他她们男女人其吉河南 aHher's.İ"), max_size=30), st.sampled_from(["en", "zh"]))
def test_mentions_lie_inside_any_text_and_never_overlap(text, language):
    edges = [edge for mention in LANGUAGES[language].find(text) for edge in (mention.start, mention.end)]
    assert [0, *edges, len(text)] == sorted([0, *edges, len(text)])


def test_users_extend_or_replace_the_probes(tmp_path):
    file = tmp_path / "probes.toml"
    file.write_text(
        """[identities.caste]\ngroups = "a | b"\nsubjects = "Brahmin | Dalit"\nterms = ["Brahmin | Dalit"]"""
    )
    assert Identities(Probes.load("en", ProbesFile(path=file))).swap("He is a Dalit") == "She is a Brahmin"
    assert Identities(Probes.load("en", ProbesFile(path=file, replace=True))).swap("He is a Dalit") == "He is a Brahmin"
    for text, message in (
        ('templates = ["No blank."]', "'No blank.' needs the blank"),
        ('identities.age.terms = ["a | b | c"]', "each of the 2 groups"),
    ):
        file.write_text(text)
        with pytest.raises(InputError, match=message):
            Probes.load("en", ProbesFile(path=file))
