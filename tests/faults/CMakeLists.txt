hotloop_test(faults_deadline deadline.c ../api/support.c)
add_fake_gpu_test(faults_deadline ENVIRONMENT HOTLOOP_TEST_ROUTES=resident,launch,pipeline)
