from tonewright.cli import main

main()
