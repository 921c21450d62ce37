def fill_zero_sequence(net):
    return ()
