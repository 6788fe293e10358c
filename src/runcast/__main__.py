from runcast.cli.main import main

main()
