from vesigram.cli import main

main()
