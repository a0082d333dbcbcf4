from feedwright.cli.main import main

main()
