hotloop_test(compile_prove_test prove_test.c)
hotloop_test(compile_analysis_test analysis_test.c)
