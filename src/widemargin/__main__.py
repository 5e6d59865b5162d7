from widemargin.cli.commands import main

main(prog_name="widemargin")
