"""Write any plan safely: digest, interlock, transaction, record and undo."""
