# A jump into the middle of an instruction cannot be followed, and the profile must say so.
# uninstrumented: overlapping
# calls: main=1
# ends: exit 7
	.text
	.type overlapping, @function
overlapping:
	movl $7, %eax
	jmp .Louter+1
.Louter:
	movl $0xc3c3c3c3, %eax
	ret
	.size overlapping, .-overlapping

	.globl main
	.type main, @function
main:
	pushq %rax
	call overlapping
	popq %rdx
	ret
	.size main, .-main
	.section .note.GNU-stack, "", @progbits
