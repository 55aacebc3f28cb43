from box.cli import main

main()
