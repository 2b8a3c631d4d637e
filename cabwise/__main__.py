from cabwise.cli import main

main()
