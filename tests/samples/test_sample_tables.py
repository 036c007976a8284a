"""Tables of texts and numbers, and how their labels become classes."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from sample_kit import TEXT, TOKENS, Read, method, slot

from fairlap.errors import InputError
from fairlap.samples.preprocessing import Preprocessing

pl = pytest.importorskip("polars")
pytestmark = pytest.mark.data
IDS = [[2, 4, 0, 0], [5, 3, 4, 0], [2, 0, 0, 0]]
ROWS = [{"text": "good film", "label": 1}, {"text": "very bad film", "label": 0}, {"text": "good", "label": 1}]


def read(tmp_path, text, name="d.csv", method=TOKENS, steps=TEXT, **options):
    (tmp_path / name).write_text(text, newline="")
    return Read(tmp_path / name, method, steps, **options)


def labelled(tmp_path, labels, names, classes=None, **options):
    rows = "".join(f'good,"{label}"\n' for label in labels)
    wanted = method(*TOKENS.inputs, scores=(1, classes or len(names)))
    return read(tmp_path, f"text,label\n{rows}", method=wanted, steps=replace(TEXT, class_names=names), **options)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("d.csv", "text,label\ngood film,1\nvery bad film,0\ngood,1\n"),
        (
            "d.csv",
            "\ufeffID;Sentiment;Review\r\n7; Positive;good film\r\n8;negative;very bad film\r\n9;POSITIVE;good\r\n",
        ),
        ("d.csv", ",words,verdict\n0,good film,1.0\n1,very bad film,0.0\n2,good,1.0\n"),
        ("d.tsv", "good film\t1\nvery bad film\t0\ngood\t1\n"),
        ("d.tsv", "positive\tgood film\nnegative\tvery bad film\npositive\tgood\n"),
        ("d.csv", "text,label\ngood film,TRUE\nvery bad film,FALSE\ngood,TRUE\n"),
        ("d.jsonl", "\n".join(map(json.dumps, ROWS))),
        ("d.json", json.dumps(ROWS)),
    ],
)
def test_every_way_to_save_a_table_gives_the_same_samples(tmp_path, name, text):
    found = read(tmp_path, text, name)
    assert ([ids for (ids,), _ in found.inputs], found.labels, found.notes) == (IDS, [1, 0, 1], [])
    assert found.names == ["row 1", "row 2", "row 3"]


def test_parquet_may_hold_texts_or_token_ids(tmp_path):
    pl.DataFrame(ROWS).write_parquet(tmp_path / "d.parquet")
    expected = Read(tmp_path / "d.parquet", TOKENS, TEXT).inputs
    columns = {"mask": [mask for _, (mask,) in expected], "ids": IDS, "label": [1, 0, 1]}
    pl.DataFrame(columns).write_parquet(tmp_path / "d.parquet")
    assert Read(tmp_path / "d.parquet", TOKENS, Preprocessing(inputs=["ids", "mask"])).inputs == expected


def test_what_is_cut_empty_or_unlabelled_is_named_and_counted_without_its_words(tmp_path):
    found = read(tmp_path, "text,label\ngood,1\nvery very very bad film,0\n,1\nfilm,\nbad,N/A\nbad,0\n")
    assert found.names == ["row 1", "row 2", "row 6"]
    assert found.notes == [
        "Samples without a label were left out (2): row 4, row 5.",
        "Texts were cut to 4 tokens (1): row 2.",
        "Empty texts were left out (1): row 3.",
    ]


def test_a_free_axis_takes_each_text_at_its_own_length(tmp_path):
    free = [slot(1, 128, dtype="int32", name=name, free_axes={1: "n"}) for name in ("attention_mask", "input_ids")]
    found = read(tmp_path, "good film\n\nbad\nvery good\n", "d.txt", method(*free))
    assert found.inputs == [[[[1, 1]], [[2, 4]]], [[[1]], [[3]]], [[[1, 1]], [[5, 2]]]]
    assert (found.names, len(found.batches), found.stream.label_kind) == (["line 1", "line 3", "line 4"], 2, None)


def test_numbers_are_features_and_a_row_that_lacks_one_is_left_out(tmp_path):
    text = "id;a;b;price\n1;0,5;2;10,5\n2;;3;11\n3;1,5;4;12\n"
    found = read(tmp_path, text, method=method(slot(1, 2), scores=(1, 1)), steps=None, label="price")
    assert (found.inputs, found.labels, found.stream.label_kind) == (
        [[[[0.5, 2]]], [[[1.5, 4]]]],
        [10.5, 12],
        "numbers",
    )
    assert found.notes == [
        "The model was given these columns in this order: a, b.",
        "Rows with an empty cell were left out (1): row 2.",
    ]
    with pytest.raises(InputError, match="1 of the cells in b hold no number, such as '#DIV/0!'"):
        read(tmp_path, text.replace(";3;", ";#DIV/0!;"), method=method(slot(1, 2)), steps=None, label="price")


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("text,label\ngood,1\nbad, film,0\nbad,0\ngood,1\n", {}, "line 3"),
        ("text,label\ngood,1\n", {"label": "stars"}, "no 'stars' for --label. It has: text, label"),
        ("title,story,label\ngood film,bad film,1\nbad film,very good,0\n", {}, "text in title, story"),
        ("text,label\ngood,\nbad,\n", {}, "Every label"),
        ("text,label\n", {}, "holds no samples"),
    ],
)
def test_a_table_in_doubt_is_refused(tmp_path, text, options, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text, **options)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.permutations(["tabby, tabby cat", "Sea_lion", "dog", "10"]), st.lists(st.integers(0, 3), min_size=1))
def test_names_go_by_the_models_order_however_they_are_spelled(tmp_path_factory, names, places):
    spelled = {"tabby, tabby cat": "Tabby-Cat", "Sea_lion": "sea lion", "dog": " DOG", "10": "10"}
    assert labelled(tmp_path_factory.getbasetemp(), [spelled[names[i]] for i in places], names).labels == places


@pytest.mark.parametrize(
    ("labels", "names", "classes", "cause"),
    [
        (
            ["pos", "neutral", "neutral"],
            ["neg", "pos"],
            2,
            r"'neutral' \(2, first at row 2\)\. Its classes are neg, pos",
        ),
        (["happy", "sad"], ["neg", "pos"], 2, "name no class"),
        (["crane"], ["crane", "crane"], 2, "or more than one"),
        ([1, 2, 3], None, 3, r"'3' \(1, first at row 3\)\. If they count from 1"),
        ([-1, 1], None, 2, "'-1'"),
        ([0, 1, "l"], ["a", "b"], 2, "no numbers, as the others are: 'l'"),
        (["a", "b"], None, 3, "has 3 classes and names none"),
        (["Zebra", "ant"], None, 2, "more than one way"),
        (["c2", "c10"], None, 2, "more than one way"),
    ],
)
def test_no_label_is_mapped_by_a_guess(tmp_path, labels, names, classes, cause):
    with pytest.raises(InputError, match=cause):
        labelled(tmp_path, labels, names, classes)


def test_a_list_of_classes_settles_names_and_order(tmp_path):
    assert "alphabetically: happy = 0, sad = 1" in labelled(tmp_path, ["sad", "happy"], None, 2).notes[0]
    (tmp_path / "classes.txt").write_text("sad\nhappy\n")
    for names in (None, ["neg", "pos"]):
        found = labelled(tmp_path, ["sad", "happy"], names, 2)
        assert (found.labels, found.notes) == ([0, 1], [])
    with pytest.raises(InputError, match="another order"):
        labelled(tmp_path, [0, 1], ["happy", "sad"])


def test_a_users_own_score_gets_labels_that_fit_no_class(tmp_path):
    assert labelled(tmp_path, ["x y", "z"], ["a", "b"], any_labels=True).labels == ["x y", "z"]


def test_lists_are_labels_beside_columns_of_numbers(tmp_path):
    (tmp_path / "t.csv").write_text('a,b,label\n1,2,"[1.5,2]"\n3,4,"[3,4.5]"\n')
    assert Read(tmp_path / "t.csv", method(slot(1, 2))).labels == [[1.5, 2], [3, 4.5]]


@pytest.mark.parametrize(("header", "label"), [("x,y,w,class", None), ("x,y,z,gesture", "gesture")])
def test_axes_are_neither_labels_nor_a_whole_input(tmp_path, header, label):
    (tmp_path / "t.csv").write_text(f"{header}\n5,0,3,1\n6,1,4,0\n")
    read = Read(tmp_path / "t.csv", method(slot(1, 3, name="x")), label=label)
    assert (read.inputs, read.labels) == ([[[[5, 0, 3]]], [[[6, 1, 4]]]], [1, 0])


def test_the_y_beside_a_z_is_no_label(tmp_path):
    (tmp_path / "t.csv").write_text("x,y,z,gesture\n5,0,3,1\n6,1,4,0\n")
    with pytest.raises(InputError, match="Name the labels with --label"):
        Read(tmp_path / "t.csv", method(slot(1, 3)))


@pytest.mark.parametrize(
    "text",
    [
        "a,b,label\n1,2.5,0\n0,3.5,1\n",
        "a,b,label\nkg,m/s,\n1,2.5,0\n0,3.5,1\n",
        "a,body mass index,label\n1,2.5,0\n0,3.5,1\n",
        "a,b,label\nTrue,2.5,0\nFalse,3.5,1\n",
        "a,b,survived\n1,2.5,false\n0,3.5,true\n",
        "a,b,label\n1,1,2.5,0\n2,0,3.5,1\n",
        "a,b,split,label\n1,2.5,train,0\n0,3.5,test,1\n",
    ],
)
def test_the_same_numbers_reach_the_model(tmp_path, text):
    found = read(tmp_path, text, method=method(slot(1, 2)), steps=None)
    assert (found.inputs, found.labels) == ([[[[1, 2.5]]], [[[0, 3.5]]]], [0, 1])


def test_splits_are_named_and_are_never_the_labels(tmp_path):
    found = read(tmp_path, json.dumps({"train": ["good", "bad"], "test": ["film"]}), "d.json", steps=TEXT)
    assert found.labels == [None] * 3
    assert "splits train, test were all used" in found.notes[0]


def test_a_point_that_may_set_off_thousands_is_named(tmp_path):
    for text, doubted in {"a;b\n1.234;2\n2.500;3\n": True, "a;b\n1.234;2.5\n2.500;3\n": False}.items():
        notes = read(tmp_path, text, method=method(slot(1, 2)), steps=None).notes
        assert any("decimal point" in note for note in notes) == doubted
