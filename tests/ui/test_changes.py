from forethought import ScriptedModel


def test_what_a_command_deleted_is_shown_and_put_back(server, new_tab):
    (note := server.workspace / "undo-me.txt").write_text("A line to lose\n")
    remove = ScriptedModel.plan(("remove", "shell", {"command": "rm undo-me.txt"}))
    server.run("Remove the note", "removal", remove, "It is gone.", yes=True)
    tab = new_tab(server, "?thread=removal")
    tab.choose("What the turn changed")
    tab.expect_text("-A line to lose")
    tab.click("Undo this turn")
    tab.expect_text("Put back 1 file.")
    assert note.read_text() == "A line to lose\n"
