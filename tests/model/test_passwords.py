import pytest

from airflow_provider_integrity.model.passwords import blanked, passwords_in, without_secrets


@pytest.mark.parametrize(
    ("url", "text", "shown"),
    [
        ("mysql://me:p@ss/word@db/x", "tried p%40ss%2Fword and p@ss/word", "tried *** and ***"),
        ("mysql://me:two words@db/x", "at mysql://me:two words@db/x", "at mysql://me:***@db/x"),
        ("mysql://me:data@db/x", "no database for data", "no database for ***"),
        ("mysql://me:a@db/x", "me:a is a guest", "me:*** is a guest"),
        ("mysql://me:caf\udce9@db/x", "tried caf\udce9", "tried ***"),
        ("", "x?passphrase=two words&role=r", "x?passphrase=***&role=r"),
        ("x?passphrase=two words", "x?passphrase=two words is no file", "x?passphrase=*** is no file"),
        ("", "x?passphrase=*** is no file", "x?passphrase=*** is no file"),
        ("", "x?passcode=123456 is no file", "x?passcode=*** is no file"),
    ],
)
def test_a_password_is_blanked_and_other_words_stay(url, text, shown):
    assert without_secrets(text, passwords_in(url)) == shown


def test_a_blanked_url_keeps_a_user_and_database_that_equal_the_password():
    assert blanked("postgresql://shop:shop@db/shop") == "postgresql://shop:***@db/shop"
