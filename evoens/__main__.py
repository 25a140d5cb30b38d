from evoens.cli import main

main()
