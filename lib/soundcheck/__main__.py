from soundcheck.cli import main

main()
