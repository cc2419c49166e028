include(../fake_cuda/environment.cmake)

hotloop_test(codec_host_test host_test.c samples.c)

# This runs on the machine's own GPU, and is skipped where there is none.
hotloop_test(codec_device_test device_test.c samples.c ../cuda/support.c)
set_tests_properties(codec_device_test PROPERTIES SKIP_RETURN_CODE 77 RESOURCE_LOCK gpu)

if(HOTLOOP_FAKE_GPU_ENVIRONMENT)
    add_dependencies(codec_device_test fake_cuda)
    add_test(NAME codec_device_test_fake_gpu COMMAND codec_device_test)
    set_tests_properties(codec_device_test_fake_gpu PROPERTIES
        ENVIRONMENT "${HOTLOOP_TEST_ENVIRONMENT};${HOTLOOP_FAKE_GPU_ENVIRONMENT}" LABELS fake_gpu TIMEOUT 900)
endif()
