from fairlap.cli.main import main

main()
