import java.io.File;
import java.nio.file.Files;
import java.nio.file.Paths;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.MiniDFSCluster;
import org.apache.hadoop.hdfs.MiniDFSNNTopology;
import org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.MiniYARNCluster;

/**
 * Runs HDFS as the site files on the class path describe it. "yarn" adds YARN, and "pairs" has two
 * NameNodes and two DataNodes.
 */
public final class TestCluster {
    public static void main(String[] arguments) {
        try {
            if (arguments[0].equals("pairs")) runPairs();
            startHdfs();
            if (arguments[0].equals("yarn")) startYarn();
            System.out.println("The cluster is up");
            Thread.sleep(Long.MAX_VALUE);
        } catch (Throwable failure) {
            failure.printStackTrace();
            Runtime.getRuntime().halt(1);
        }
    }

    private static void startHdfs() throws Exception {
        Configuration conf = new HdfsConfiguration();
        new MiniDFSCluster.Builder(conf, new File("dfs").getAbsoluteFile())
            .nameNodePort(8020)
            .nameNodeHttpPort(9870)
            .checkDataNodeHostConfig(true)
            .build()
            .waitActive();
    }

    /** A DataNode has the address from which it reaches the NameNodes, so each has its own way. */
    private static void runPairs() throws Exception {
        MiniDFSNNTopology.NSConf service = new MiniDFSNNTopology.NSConf("main");
        for (int i = 0; i < 2; i++) {
            service.addNN(
                new MiniDFSNNTopology.NNConf("nn" + i).setIpcPort(8020 + i).setHttpPort(9870 + i));
        }
        Configuration conf = new HdfsConfiguration();
        conf.set("dfs.namenode.rpc-bind-host", "0.0.0.0");
        conf.set("dfs.client.failover.proxy.provider.main",
            ConfiguredFailoverProxyProvider.class.getName());
        MiniDFSCluster hdfs = new MiniDFSCluster.Builder(conf, new File("dfs").getAbsoluteFile())
            .nnTopology(new MiniDFSNNTopology().addNameservice(service))
            .numDataNodes(0)
            .build();
        hdfs.transitionToActive(0);
        for (String host : new String[] {"localhost", "node1"}) {
            Configuration own = new HdfsConfiguration(hdfs.getConfiguration(0));
            own.set("dfs.datanode.hostname", host);
            for (String port : new String[] {"address", "http.address", "ipc.address"})
                own.set("dfs.datanode." + port, host + ":0");
            for (int i = 0; i < 2; i++)
                own.set("dfs.namenode.rpc-address.main.nn" + i, host + ":" + (8020 + i));
            hdfs.startDataNodes(own, 1, null, true, null, null, null, null, null, false, true, true,
                null, null, null);
        }
        System.out.println("The cluster is up");

        awaitOrder("fail-over");
        hdfs.transitionToStandby(0);
        hdfs.transitionToActive(1);
        Files.delete(Paths.get("fail-over"));
        awaitOrder("stop-localhost");
        hdfs.stopDataNode(0);
        Files.delete(Paths.get("stop-localhost"));
        Thread.sleep(Long.MAX_VALUE);
    }

    /** An order is a file, which is deleted once it has been carried out. */
    private static void awaitOrder(String name) throws InterruptedException {
        while (!new File(name).exists()) Thread.sleep(20);
    }

    private static void startYarn() throws Exception {
        MiniYARNCluster yarn = new MiniYARNCluster("test", 2, 1, 1);
        yarn.init(new YarnConfiguration());
        yarn.getNodeManager(0).getConfig().set(YarnConfiguration.NM_ADDRESS, "node1:0");
        yarn.getNodeManager(1).getConfig().set(YarnConfiguration.NM_ADDRESS, "localhost:0");
        yarn.start();
        if (!yarn.waitForNodeManagersToConnect(60_000)) throw new IllegalStateException("no nodes");
    }
}
