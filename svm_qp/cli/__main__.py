"""`python -m svm_qp.cli`."""

from svm_qp.cli import main

if __name__ == "__main__":
    main(prog_name="svm-qp")
