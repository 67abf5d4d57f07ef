#define COUNTER %rdi
    .text
    .globl count_down
count_down:
1:  dec COUNTER
    jnz 1b
    ret
    .section .note.GNU-stack,"",@progbits
