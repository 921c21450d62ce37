from feederfleet.grid.feeders import build_feeder


def load_net(network):
    return build_feeder(network)
