from hud.ui.views.glossary import GLOSSARY, explain_terms


def test_a_glossary_word_is_explained_on_hover_in_any_case_and_number():
    assert explain_terms("3 Lanes") == f'3 <abbr title="{GLOSSARY["lane"]}">Lanes</abbr>'
    assert explain_terms("1 unrelated, 2 waived").count("<abbr") == 2


def test_other_text_stays_text():
    assert explain_terms("<b>planes</b>") == "&lt;b&gt;planes&lt;/b&gt;"
